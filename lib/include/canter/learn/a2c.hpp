#pragma once

#include "canter/learn/driver.hpp"
#include "canter/learn/rollouts.hpp"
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
  CANTER_ON_POLICY_OPTIONS(option)                                                                 \
  CANTER_CLONING_OPTIONS(option)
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
