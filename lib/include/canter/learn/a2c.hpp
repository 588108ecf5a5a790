#pragma once

#include "canter/learn/driver.hpp"
#include "canter/learn/rollouts.hpp"
#include "canter/math/losses.hpp"

namespace canter {

// clang-format off
#define CANTER_A2C_OPTIONS(option)                                                                 \
  option(Schedule, learning_rate, unset::a2c_learning_rate,                                        \
         at_least(0).or_unset(unset::a2c_learning_rate),                                           \
         "The optimiser's step size. By default 7e-4; up to 2.5e-3 for choices in a simple task.") \
  option(std::optional<int>, n_steps, std::nullopt, at_least(1),                                   \
         "Steps of each environment between updates. By default 5, or `sequence_length` with "     \
         "memory over steps.")                                                                     \
  option(float, gamma, unset::gamma, between(0, 1).or_unset(unset::gamma),                         \
         "The discount for each of an agent's decisions. By default 0.99; 0.995 for choices in a " \
         "simple task.")                                                                           \
  option(float, gae_lambda, unset::a2c_gae_lambda, between(0, 1).or_unset(unset::a2c_gae_lambda),  \
         "1 gives n-step returns, and less gives GAE. By default 1; 0.8 for choices in a simple "  \
         "task.")                                                                                  \
  option(bool, normalize_advantage, false, any_value, "Standardises each rollout's advantages.")   \
  option(OptimizerKind, optimizer, OptimizerKind::rmsprop, any_value, "The optimiser.")            \
  CANTER_ON_POLICY_OPTIONS(option)                                                                 \
  CANTER_CLONING_OPTIONS(option)                                                                   \
  CANTER_CURIOSITY_AFTER_OPTION(option)
// clang-format on

struct A2COptions {
  CANTER_LAZY_OPTIONS(CANTER_A2C_OPTIONS)
};

extern template class Driver<A2COptions, ActorCritic, Rollouts>;

/// Advantage actor-critic (Mnih et al. 2016), synchronous. Its update is in lib/src/learn/a2c.cpp.
class A2C final : public Driver<A2COptions, ActorCritic, Rollouts> {
 public:
  static constexpr std::string_view name = "A2C";

  explicit A2C(const EnvSpec& spec, const A2COptions& options = {},
               const NetworkFactory& factory = native_factory());

 private:
  void update() override;

  Trainable<ActorCriticRows> networks_ = trainable<ActorCriticRows>();
};

}  // namespace canter
