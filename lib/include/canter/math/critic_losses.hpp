#pragma once

#include <algorithm>
#include <span>

#include "canter/core/array.hpp"

// The formulas of critics of actions, for one row each. A critic gives atoms: one, which is its
// value, or several, which are quantiles of the return.
namespace canter {

/// The lowest `kept` of all the critics' atoms, in order. It reorders `pooled`. Keeping one is
/// clipped double Q-learning (Fujimoto et al. 2018, eq. 10), and keeping all but a few quantiles is
/// their truncation (Kuznetsov et al. 2020, eq. 10 and 11).
inline ConstVectorView lowest_atoms(std::span<float> pooled, Index kept) {
  if (kept > 1) std::ranges::sort(pooled);
  if (kept == 1) pooled[0] = std::ranges::min(pooled);
  return {pooled.data(), kept};
}

/// The quantile Huber loss (Dabney et al. 2018, eq. 10), as a mean over all pairs:
///   L = |tau_i - [y_j < theta_i]| * huber(y_j - theta_i),   tau_i = (i + 1/2) / quantiles.
/// It writes `weight` times its gradient.
inline float quantile_huber_loss(VectorIn quantiles, VectorIn targets, float weight,
                                 Eigen::Ref<Vector> gradient) {
  const auto count = static_cast<float>(quantiles.size());
  const float pairs = count * static_cast<float>(targets.size());
  float loss = 0;
  for (Index i = 0; i < quantiles.size(); ++i) {
    const float tau = (static_cast<float>(i) + 0.5F) / count;
    const auto errors = quantiles[i] - targets;
    const auto slopes = errors.max(-1).min(1);
    const auto tilted = (1 - tau) * slopes.max(0) + tau * slopes.min(0);
    gradient[i] = weight * tilted.sum() / pairs;
    loss += (tilted * (errors - 0.5F * slopes)).sum();
  }
  return loss / pairs;
}

}  // namespace canter
