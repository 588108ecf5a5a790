#pragma once

#include <algorithm>
#include <limits>

namespace canter {

/// Rewards are stored as the environment gave them, and go through this when they are trained on.
struct RewardFilter {
  double unit = 1;
  double baseline = 0;
  double lowest = std::numeric_limits<double>::lowest();
  double highest = std::numeric_limits<double>::max();

  float operator()(double reward) const {
    return static_cast<float>((std::min(std::max(reward, lowest), highest) - baseline) / unit);
  }
};

}  // namespace canter
