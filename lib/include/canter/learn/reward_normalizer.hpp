#pragma once

#include <algorithm>
#include <vector>

#include "canter/policy/reward_scale.hpp"
#include "canter/replay/collector.hpp"

namespace canter {

/// Estimates a RewardScale from transitions as they close.
class RewardNormalizer {
 public:
  RewardNormalizer(int rows, float gamma) : gamma_(gamma), sums_(rows) {}

  void track(const Transition& transition) {
    double& sum = sums_[transition.row];
    add(sum, transition.reward);
    if (transition.ending != Ending::acts_again) sum = 0;
  }

  /// One agent's rewards from an episode's start.
  void track(std::span<const float> rewards) {
    for (double sum = 0; const float reward : rewards) add(sum, reward);
  }

  const RewardScale& scale() const { return scale_; }

  /// Goes on from the scale that a loaded critic was trained in.
  void restart(const RewardScale& scale) {
    scale_ = scale;
    std::ranges::fill(sums_, 0);
  }

  void persist(const Archive& archive) {
    archive("sums", sums_);
    archive("scale", scale_);
  }

 private:
  /// Moves a running return on, and counts it toward the scale.
  void add(double& sum, float reward) {
    sum = gamma_ * sum + reward;
    scale_.sum_of_squares += sum * sum;
    ++scale_.count;
  }

  double gamma_;
  std::vector<double> sums_;
  RewardScale scale_;
};

}  // namespace canter
