#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "canter/env/actions.hpp"

namespace canter {

/// Between the environment's actions and those that a policy samples. A sampled choice counts from
/// 0. A sampled number u stands for centre + radius * u, so that [-1, 1] is a Box's bounds.
class ActionScale {
 public:
  /// Unless it is to `normalize`, a sampled number is the environment's own.
  ActionScale(const Space& space, bool normalize) : space_(space) {
    if (space.is_discrete()) return;
    centres_.assign(space.size(), 0);
    radii_.assign(space.size(), 1);
    constexpr double open = 1e30;  // the largest float is a common way to say "no bound"
    for (Index i = 0; normalize && i < space.size(); ++i) {
      const double low = space.exact_low(i);
      const double high = space.exact_high(i);
      const bool has_range = low > -open && high < open && low < high;
      if (has_range) radii_[i] = (high - low) / 2;
      centres_[i] = has_range ? low + radii_[i] : std::clamp(0.0, low, high);
    }
  }

  std::span<const double> centres() const { return centres_; }
  std::span<const double> radii() const { return radii_; }

  /// In the environment's units, but neither clipped nor rounded.
  double number(Index i, float sampled) const { return centres_[i] + radii_[i] * sampled; }

  /// Sets a row's action to the one in the space that is nearest to the sample.
  void set_action(std::span<const float> sampled, Actions& actions, int row) const {
    for (Index i = 0; i < space_.size(); ++i) {
      if (space_.is_discrete()) {
        actions.at<int>(row)[i] = space_.starts()[i] + static_cast<int>(sampled[i]);
      } else {
        actions.set_number(row, i, nearest_in(space_, i, number(i, sampled[i])));
      }
    }
  }

  /// The reverse.
  void as_sampled(Action action, std::span<float> sampled) const {
    for (Index i = 0; i < space_.size(); ++i) {
      sampled[i] = static_cast<float>(space_.is_discrete() ? action[i] - space_.starts()[i]
                                                           : (action[i] - centres_[i]) / radii_[i]);
    }
  }

  /// A sample's log-density is its action's plus this.
  float log_volume() const {
    double sum = 0;
    for (const double radius : radii_) sum += std::log(radius);
    return static_cast<float>(sum);
  }

  void persist(const Archive& archive) {
    if (space_.is_discrete()) return;
    if (!archive.has("centre")) {  // format 1
      *this = ActionScale(space_, false);
      return;
    }
    archive("centre", centres_);
    archive("radius", radii_);
    archive.check(std::ranges::all_of(radii_, [](double radius) { return radius > 0; }), "radius");
  }

 private:
  Space space_;
  std::vector<double> centres_;
  std::vector<double> radii_;
};

}  // namespace canter
