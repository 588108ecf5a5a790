#pragma once

#include "canter/learn/driver.hpp"
#include "canter/learn/rollouts.hpp"
#include "canter/math/losses.hpp"

namespace canter {

// clang-format off
#define CANTER_PPO_OPTIONS(option)                                                                 \
  option(Schedule, learning_rate, unset::ppo_learning_rate,                                        \
         at_least(0).or_unset(unset::ppo_learning_rate),                                           \
         "The optimiser's step size. By default 3e-4, or 1e-3 with `desired_kl`.")                 \
  option(std::optional<int>, n_steps, std::nullopt, at_least(1),                                   \
         "Steps of each environment between updates. By default they add up to 2,048, but are at " \
         "least 16.")                                                                              \
  option(std::optional<int>, batch_size, std::nullopt, at_least(1),                                \
         "The most transitions in a minibatch: a rollout is cut into equal ones. By default 64 "   \
         "for each agent that moves at once; 128 with `desired_kl`; 256 with images, memory or "   \
         "many ranks.")                                                                            \
  option(int, n_epochs, 10, at_least(1), "Passes over each rollout.")                              \
  option(float, gamma, unset::gamma, between(0, 1).or_unset(unset::gamma),                         \
         "The discount for each of an agent's decisions. By default 0.99.")                        \
  option(float, gae_lambda, unset::ppo_gae_lambda, between(0, 1).or_unset(unset::ppo_gae_lambda),  \
         "Trades an advantage's bias against its noise. By default 0.95; in a simple task with "   \
         "one to five ranges in an action, up to 0.98.")                                           \
  option(Schedule, clip_range, 0.2, at_least(0), "How far a probability ratio may move from 1.")   \
  option(std::optional<Schedule>, clip_range_vf, std::nullopt, at_least(0),                        \
         "How far a value may move from the rollout's.")                                           \
  option(std::optional<float>, target_kl, std::nullopt, positive,                                  \
         "Ends an update once a minibatch's KL divergence is over 1.5 times this.")                \
  option(bool, normalize_advantage, true, any_value, "Standardises each rollout's advantages.")    \
  option(OptimizerKind, optimizer, OptimizerKind::adam, any_value, "The optimiser.")               \
  CANTER_ON_POLICY_OPTIONS(option)                                                                 \
  CANTER_CLONING_OPTIONS(option)                                                                   \
  CANTER_CURIOSITY_AFTER_OPTION(option)                                                            \
  option(std::optional<float>, desired_kl, std::nullopt, at_least(0),                              \
         "Shrinks the actor's step size until `approx_kl` is about this. 0 never does. By default "\
         "0.02 for a simple task, unless `learning_rate` is given.")                               \
  option(std::optional<float>, max_gamma, std::nullopt, between(0, 1),                             \
         "While only time ends episodes, the discount rises to 1 - 1 / their length, up to this. " \
         "With 0 it stays. By default 0.999 for a simple task, unless `gamma` is given.")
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
