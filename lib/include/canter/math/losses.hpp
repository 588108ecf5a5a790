#pragma once

#include <algorithm>
#include <cmath>

#include "canter/core/array.hpp"

// Each loss is a sum over rows. It writes `weight` times its gradient, so a caller who wants a mean
// passes 1 / rows, and may take a batch in any number of pieces.

namespace canter {

/// The policy gradient's surrogate (Sutton et al. 2000):  L = -A * log pi(a | s).
inline double policy_gradient_loss(VectorIn log_probs, VectorIn advantages, float weight,
                                   Eigen::Ref<Vector> gradient) {
  gradient = -weight * advantages;
  return -(advantages * log_probs).sum();
}

struct SurrogateLoss {
  double loss = 0;
  double kl = 0;       ///< estimates KL(old || new) by r - 1 - log r, which is never negative
  double clipped = 0;  ///< the rows whose ratio left the range
};

/// PPO's clipped surrogate (Schulman et al. 2017, eq. 7), with r = pi(a | s) / pi_old(a | s):
///   L = -min(r * A, clip(r, 1 - range, 1 + range) * A).
/// The gradient is with respect to log pi(a | s).
inline SurrogateLoss clipped_surrogate_loss(VectorIn log_probs, VectorIn old_log_probs,
                                            VectorIn advantages, float range, float weight,
                                            Eigen::Ref<Vector> gradient) {
  auto& ratios = gradient;
  ratios = (log_probs - old_log_probs).exp();
  const SurrogateLoss sums{
      .loss = -(ratios * advantages).min(ratios.max(1 - range).min(1 + range) * advantages).sum(),
      .kl = (ratios - 1 - (log_probs - old_log_probs)).sum(),
      .clipped = static_cast<double>(((ratios - 1).abs() > range).count())};
  for (Index i = 0; i < gradient.size(); ++i) {
    const bool held = (ratios[i] - 1) * advantages[i] > range * std::abs(advantages[i]);
    gradient[i] = (held ? 0.0F : -weight) * ratios[i] * advantages[i];
  }
  return sums;
}

/// L = (prediction - target)^2.
inline double squared_error_loss(VectorIn predictions, VectorIn targets, float weight,
                                 Eigen::Ref<Vector> gradient) {
  gradient = 2 * weight * (predictions - targets);
  return (predictions - targets).square().sum();
}

/// The squared error of a value that may move only so far from the rollout's, as in
/// Stable-Baselines3:  L = (V_old + clip(V - V_old, -range, range) - R)^2.
inline double clipped_value_loss(VectorIn values, VectorIn old_values, VectorIn returns,
                                 float range, float weight, Eigen::Ref<Vector> gradient) {
  const auto errors = old_values + (values - old_values).max(-range).min(range) - returns;
  gradient = ((values - old_values).abs() > range).select(0.0F, 2 * weight * errors);
  return errors.square().sum();
}

}  // namespace canter
