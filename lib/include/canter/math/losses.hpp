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
  for (Index i = 0; i < gradient.size(); ++i) gradient[i] = -weight * advantages[i];
  return -dot({advantages.data(), advantages.size()}, {log_probs.data(), log_probs.size()});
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
  const VectorView ratios(gradient.data(), gradient.size());
  for (Index i = 0; i < gradient.size(); ++i) gradient[i] = log_probs[i] - old_log_probs[i];
  exp_of_each(ratios);
  SurrogateLoss sums;
  for (Index i = 0; i < gradient.size(); ++i) {
    const float r = ratios[i];
    const float a = advantages[i];
    sums.loss -= std::min(r * a, std::min(std::max(r, 1 - range), 1 + range) * a);
    sums.kl += r - 1 - (log_probs[i] - old_log_probs[i]);
    sums.clipped += static_cast<int>(std::abs(r - 1) > range);
  }
  for (Index i = 0; i < gradient.size(); ++i) {  // apart from the sums, so that it vectorises
    const bool held = (ratios[i] - 1) * advantages[i] > range * std::abs(advantages[i]);
    gradient[i] = (held ? 0.0F : -weight) * ratios[i] * advantages[i];
  }
  return sums;
}

/// L = (prediction - target)^2.
inline double squared_error_loss(VectorIn predictions, VectorIn targets, float weight,
                                 Eigen::Ref<Vector> gradient) {
  double loss = 0;
  for (Index i = 0; i < gradient.size(); ++i) {
    const float error = predictions[i] - targets[i];
    gradient[i] = 2 * weight * error;
    loss += error * error;
  }
  return loss;
}

/// The squared error of a value that may move only so far from the rollout's, as in
/// Stable-Baselines3:  L = (V_old + clip(V - V_old, -range, range) - R)^2.
inline double clipped_value_loss(VectorIn values, VectorIn old_values, VectorIn returns,
                                 float range, float weight, Eigen::Ref<Vector> gradient) {
  double loss = 0;
  for (Index i = 0; i < gradient.size(); ++i) {
    const float moved = values[i] - old_values[i];
    const float error = old_values[i] + std::min(std::max(moved, -range), range) - returns[i];
    gradient[i] = std::abs(moved) > range ? 0 : 2 * weight * error;
    loss += error * error;
  }
  return loss;
}

}  // namespace canter
