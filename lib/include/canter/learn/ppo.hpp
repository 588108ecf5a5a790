#pragma once

#include <algorithm>
#include <optional>

#include "canter/learn/on_policy.hpp"
#include "canter/math/losses.hpp"

namespace canter {

// clang-format off
#define CANTER_PPO_OPTIONS(option)                                                                 \
  option(Schedule, learning_rate, 3e-4, at_least(0), "The optimiser's step size.")                 \
  option(std::optional<int>, n_steps, std::nullopt, at_least(1),                                   \
         "Steps of each environment between updates. By default they add up to 2,048, but are at " \
         "least 16.")                                                                              \
  option(std::optional<int>, batch_size, std::nullopt, at_least(1),                                \
         "The most transitions in a minibatch: a rollout is cut into equal ones. By default 64 "   \
         "for each agent that moves at once, or 256 with images or memory.")                       \
  option(int, n_epochs, 10, at_least(1), "Passes over each rollout.")                              \
  option(float, gamma, 0.99F, between(0, 1), "The discount for each of an agent's decisions.")     \
  option(float, gae_lambda, 0.95F, between(0, 1), "Trades an advantage's bias against its noise.") \
  option(Schedule, clip_range, 0.2, at_least(0), "How far a probability ratio may move from 1.")   \
  option(std::optional<Schedule>, clip_range_vf, std::nullopt, at_least(0),                        \
         "How far a value may move from the rollout's.")                                           \
  option(std::optional<float>, target_kl, std::nullopt, positive,                                  \
         "Ends an update once a minibatch's KL divergence is over 1.5 times this.")                \
  option(bool, normalize_advantage, true, any_value, "Standardises each rollout's advantages.")    \
  option(OptimizerKind, optimizer, OptimizerKind::adam, any_value, "The optimiser.")               \
  CANTER_ON_POLICY_OPTIONS(option)
// clang-format on

struct PPOOptions {
  CANTER_OPTIONS(CANTER_PPO_OPTIONS)
};

/// Proximal policy optimisation (Schulman et al. 2017), with the clipped objective.
class PPO final : public OnPolicy<PPOOptions> {
 public:
  static constexpr std::string_view name = "PPO";

  explicit PPO(const EnvSpec& spec, const PPOOptions& options = {},
               const NetworkFactory& factory = dense_factory())
      : OnPolicy(name, spec, options, own_defaults, factory) {}

 private:
  static PPOOptions own_defaults(PPOOptions options, const EnvSpec& spec) {
    if (!options.n_steps) options.n_steps = std::max(16, 2048 / spec.n_envs);
    const int least = options.conv || options.memory ? 256 : 64;  // libtorch costs more per call
    if (!options.batch_size) options.batch_size = least * spec.agents_per_step();
    return options;
  }

  void update(Update& so_far) override {
    const Index per_epoch = ceil_div(samples(), options().batch_size.value_or(1));
    const float max_kl = 1.5F * options().target_kl.value_or(unbounded);
    for (; so_far.minibatches < options().n_epochs * per_epoch; ++so_far.minibatches) {
      heartbeat();
      const Index part = so_far.minibatches % per_epoch;
      if (part == 0 && !std::exchange(so_far.is_shuffled, true)) shuffle();
      const Losses losses = backpropagate(part, per_epoch, [&](Forward& now) { return loss(now); });
      so_far.losses += losses;
      so_far.is_shuffled = false;
      if (losses.kl > max_kl * losses.samples) return clear_gradients();
      descend();
    }
  }

  Losses loss(Forward& now) const {
    const Samples& old = now.samples;
    const SurrogateLoss surrogate =
        clipped_surrogate_loss(now.log_probs, old.log_probs.vector(), old.advantages.vector(),
                               options().clip_range(steps()), now.weight, now.log_prob_gradients);
    const float value_weight = options().vf_coef * now.weight;
    const auto& value_range = options().clip_range_vf;
    const double value =
        value_range ? clipped_value_loss(now.values, old.values.vector(), old.returns.vector(),
                                         (*value_range)(steps()), value_weight, now.value_gradients)
                    : squared_error_loss(now.values, old.returns.vector(), value_weight,
                                         now.value_gradients);
    return {
        .policy = surrogate.loss, .value = value, .kl = surrogate.kl, .clipped = surrogate.clipped};
  }

  void report(const Losses& losses, NamedNumbers& metrics) const override {
    metrics["approx_kl"] = losses.kl / losses.samples;
    metrics["clip_fraction"] = losses.clipped / losses.samples;
  }
};

}  // namespace canter
