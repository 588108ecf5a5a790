#pragma once

#include <cmath>
#include <vector>

#include "canter/replay/collector.hpp"

namespace canter {

/// Finds the unit in which returns are about 1: the root mean square of a running discounted sum of
/// rewards. The usual standard deviation would vanish, and the values explode, on a task whose
/// return hardly varies.
class RewardNormalizer {
 public:
  RewardNormalizer(int rows, float gamma) : gamma_(gamma), sums_(rows) {}

  void track(const Transition& transition) {
    double& sum = sums_[transition.row];
    sum = gamma_ * sum + transition.reward;
    squares_ += sum * sum;
    ++count_;
    if (transition.ending != Ending::acts_again) sum = 0;
  }

  /// 1 until there has been a reward.
  float unit() const {
    return squares_ > 0 ? static_cast<float>(std::sqrt(squares_ / count_) + 1e-20) : 1;
  }

  void persist(const Archive& archive) {
    archive("sums", sums_);
    archive("squares", squares_);
    archive("count", count_);
  }

 private:
  double gamma_;
  std::vector<double> sums_;
  double squares_ = 0;
  double count_ = 0;
};

}  // namespace canter
