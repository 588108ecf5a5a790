#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

// The formulas of Q-learning, for one row each. An empty mask allows every action.
namespace canter {

/// The legal action with the highest value; the first, of equals.
inline int best_action(std::span<const float> q, std::span<const std::uint8_t> mask) {
  int best = -1;
  for (int action = 0; action < std::ssize(q); ++action) {
    if ((mask.empty() || mask[action] != 0) && (best < 0 || q[action] > q[best])) best = action;
  }
  return std::max(best, 0);
}

/// y = R + discount * Q'(s', argmax over legal a of Q(s', a)), where R sums the rewards up to s'
/// and `discount` is gamma to their number, or 0 after a termination. Double Q-learning (van
/// Hasselt et al. 2016) chooses by the online network; plain Q-learning passes the target's values
/// twice.
inline float q_target(float reward, float discount, std::span<const float> choosing,
                      std::span<const float> target, std::span<const std::uint8_t> mask) {
  return discount == 0 ? reward : reward + discount * target[best_action(choosing, mask)];
}

/// sum over legal a of pi(a) * (q(a) - temperature * log pi(a)),  pi = softmax(choosing /
/// temperature). Where both are the same values, it is temperature * log sum exp(q / temperature).
inline float soft_value(std::span<const float> choosing, std::span<const float> q,
                        std::span<const std::uint8_t> mask, float temperature) {
  const float best = choosing[best_action(choosing, mask)];
  float total = 0;
  float weighted = 0;
  for (int action = 0; action < std::ssize(q); ++action) {
    if (!mask.empty() && mask[action] == 0) continue;
    const float shortfall = best - choosing[action];
    const float weight = std::exp(-shortfall / temperature);
    total += weight;
    weighted += weight * (q[action] + shortfall);
  }
  return total > 0 ? weighted / total + temperature * std::log(total) : q[0];
}

/// temperature * log pi(action), for pi = softmax(q / temperature), and no less than -1 (Vieillard
/// et al. 2020, eq. 7).
inline float munchausen_bonus(std::span<const float> q, std::span<const std::uint8_t> mask,
                              int action, float temperature) {
  return std::clamp(q[action] - soft_value(q, q, mask, temperature), -1.0F, 0.0F);
}

struct LossAndSlope {
  float loss;
  float slope;
};

/// Huber's (1964) loss:  e^2 / 2 where |e| <= delta, and delta * (|e| - delta / 2) beyond.
inline LossAndSlope huber_loss(float error, float delta) {
  const float slope = std::clamp(error, -delta, delta);
  return {.loss = slope * (error - slope / 2), .slope = slope};
}

/// The large-margin loss (Hester et al. 2018):  max over legal a of [Q(s, a) + margin * (a != a_E)]
/// - Q(s, a_E). It adds `weight` times its gradient.
inline float margin_loss(std::span<const float> q, std::span<const std::uint8_t> mask, int expert,
                         float margin, float weight, std::span<float> gradient) {
  int rival = expert;
  float loss = 0;
  for (int action = 0; action < std::ssize(q); ++action) {
    const float excess = q[action] + margin - q[expert];
    if (action == expert || (!mask.empty() && mask[action] == 0) || excess <= loss) continue;
    rival = action;
    loss = excess;
  }
  if (rival == expert) return 0;
  gradient[rival] += weight;
  gradient[expert] -= weight;
  return loss;
}

}  // namespace canter
