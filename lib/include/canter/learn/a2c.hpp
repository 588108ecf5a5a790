#pragma once

#include "canter/learn/on_policy.hpp"
#include "canter/math/losses.hpp"

namespace canter {

// clang-format off
#define CANTER_A2C_OPTIONS(option)                                                                 \
  option(Schedule, learning_rate, 7e-4, at_least(0), "The optimiser's step size.")                 \
  option(std::optional<int>, n_steps, std::nullopt, at_least(1),                                   \
         "Steps of each environment between updates. By default 5, or `sequence_length` with "     \
         "memory over steps.")                                                                     \
  option(float, gamma, 0.99F, between(0, 1), "The discount for each of an agent's decisions.")     \
  option(float, gae_lambda, 1, between(0, 1), "1 gives n-step returns, and less gives GAE.")       \
  option(bool, normalize_advantage, false, any_value, "Standardises each rollout's advantages.")   \
  option(OptimizerKind, optimizer, OptimizerKind::rmsprop, any_value, "The optimiser.")            \
  CANTER_ON_POLICY_OPTIONS(option)
// clang-format on

struct A2COptions {
  CANTER_OPTIONS(CANTER_A2C_OPTIONS)
};

/// Advantage actor-critic (Mnih et al. 2016), synchronous: one gradient step for each rollout.
class A2C final : public OnPolicy<A2COptions> {
 public:
  static constexpr std::string_view name = "A2C";

  explicit A2C(const EnvSpec& spec, const A2COptions& options = {},
               const NetworkFactory& factory = dense_factory())
      : OnPolicy(name, spec, options, own_defaults, factory) {}

 private:
  static A2COptions own_defaults(A2COptions options, const EnvSpec& /*spec*/) {
    const bool carries_memory = narrow<NetworkOptions>(options).carries_memory();
    if (!options.n_steps) options.n_steps = carries_memory ? options.sequence_length : 5;
    return options;
  }

  void update(Update& so_far) override {
    so_far.losses = backpropagate(0, 1, [&](Forward& now) {
      return Losses{
          .policy = policy_gradient_loss(now.log_probs, now.samples.advantages.vector(), now.weight,
                                         now.log_prob_gradients),
          .value = squared_error_loss(now.values, now.samples.returns.vector(),
                                      options().vf_coef * now.weight, now.value_gradients)};
    });
    descend();
  }
};

}  // namespace canter
