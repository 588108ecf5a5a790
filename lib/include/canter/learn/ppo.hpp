#pragma once

#include "canter/learn/driver.hpp"
#include "canter/learn/rollouts.hpp"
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
         "for each agent that moves at once; 256 with images, memory or many ranks.")              \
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
  CANTER_ON_POLICY_OPTIONS(option)                                                                 \
  CANTER_CLONING_OPTIONS(option)
// clang-format on

struct PPOOptions {
  CANTER_LAZY_OPTIONS(CANTER_PPO_OPTIONS)
};

extern template class Driver<PPOOptions, ActorCritic, Rollouts>;

/// Proximal policy optimisation (Schulman et al. 2017). Its update is in lib/src/learn/ppo.cpp.
class PPO final : public Driver<PPOOptions, ActorCritic, Rollouts> {
 public:
  static constexpr std::string_view name = "PPO";

  explicit PPO(const EnvSpec& spec, const PPOOptions& options = {},
               const NetworkFactory& factory = native_factory());

 private:
  void update() override;

  Trainable<ActorCriticRows> networks_ = trainable<ActorCriticRows>();
};

}  // namespace canter
