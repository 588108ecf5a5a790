#pragma once

#include <cmath>

#include "canter/core/archive.hpp"

namespace canter {

/// The unit in which returns are about 1: the root mean square of a running discounted sum of
/// rewards, less any baseline. The usual standard deviation would vanish, and the values explode,
/// on a task whose return hardly varies.
struct RewardScale {
  double sum_of_squares = 0;
  double count = 0;
  double baseline = 0;        ///< is taken from every reward: see RewardNormalizer
  double baseline_value = 0;  ///< what it would add to a value
  double typical_reward = 1;  ///< the root mean square of those that are not 0

  /// 1 until there has been a reward.
  double unit() const { return sum_of_squares > 0 ? std::sqrt(sum_of_squares / count) : 1; }
  /// A network's output, in the environment's units.
  float value_of(float output) const {
    return static_cast<float>(output * unit() + baseline_value);
  }

  void persist(const Archive& archive);
};

}  // namespace canter
