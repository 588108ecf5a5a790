#pragma once

#include <cmath>

#include "canter/core/archive.hpp"

namespace canter {

/// The unit in which returns are about 1: the root mean square of a running discounted sum of
/// rewards. The usual standard deviation would vanish, and the values explode, on a task whose
/// return hardly varies.
struct RewardScale {
  double sum_of_squares = 0;
  double count = 0;

  /// 1 until there has been a reward.
  float unit() const {
    return sum_of_squares > 0 ? static_cast<float>(std::sqrt(sum_of_squares / count) + 1e-20) : 1;
  }

  void persist(const Archive& archive) {
    archive("sum_of_squares", sum_of_squares);
    archive("count", count);
  }
};

}  // namespace canter
