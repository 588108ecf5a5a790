#pragma once

#include "canter/learn/learner_options.hpp"
#include "canter/nn/optimizer.hpp"
#include "canter/policy/actor_critic_options.hpp"

namespace canter {

enum class Returns : std::uint8_t { gae, monte_carlo };
constexpr std::array<std::string_view, 2> choices(Returns /*tag*/) {
  return {"gae", "monte_carlo"};
}

/// What PPO's and A2C's plain numbers hold until they are given: see Range::or_unset.
namespace unset {
inline constexpr double ppo_learning_rate = 3.000001e-4;
inline constexpr double a2c_learning_rate = 7.000001e-4;
inline constexpr float gamma = 0.9900001F;
inline constexpr float ppo_gae_lambda = 0.9500001F;
inline constexpr float a2c_gae_lambda = 0.9999999F;
}  // namespace unset

/// Whether it is one agent, with no images, no memory and a critic of its own. The scoreboard's
/// tasks are all such, so the defaults that were chosen on them are for no others.
template <class Options>
bool is_simple_task(const Options& options, const EnvSpec& spec) {
  return spec.n_agents() == 1 && !options.conv && !options.memory && !*options.shared_torso;
}

// The options that every learner from rollouts ends with.
// clang-format off
#define CANTER_ON_POLICY_OPTIONS(option)                                                           \
  option(std::optional<Schedule>, ent_coef, std::nullopt, at_least(0),                             \
         "The weight of the entropy bonus. By default 0; 0.01 for images; 0.2 for turns; 0.007 "   \
         "for A2C's choices in a simple task, unless `learning_rate` is given.")                   \
  option(float, vf_coef, 0.5F, at_least(0), "The weight of the value loss.")                       \
  option(std::optional<float>, max_grad_norm, 0.5F, positive,                                      \
         "Clips the gradient to this norm, over all networks together.")                           \
  option(std::optional<Schedule>, critic_learning_rate, std::nullopt, at_least(0),                 \
         "The critic's step size, if it is not `learning_rate`.")                                  \
  option(float, optimizer_eps, 1e-5F, positive, "The epsilon of Adam or RMSprop.")                 \
  option(Returns, returns, Returns::gae, any_value,                                                \
         "`monte_carlo` waits for whole episodes, and has no use for `gae_lambda`.")               \
  option(std::optional<int>, n_episodes, std::nullopt, at_least(1),                                \
         "Updates after this many whole episodes, in place of `n_steps`. With Monte Carlo "        \
         "returns it is the number of environments by default.")                                   \
  option(bool, update_at_episode_end, false, any_value,                                            \
         "Also updates whenever an episode ends, on the steps since the last update.")             \
  option(int, sequence_length, 32, at_least(1),                                                    \
         "With memory over steps, the most decisions that a gradient flows back through.")         \
  option(bool, normalize_rewards, true, any_value,                                                 \
         "Divides rewards by a running estimate of the size of a return.")                         \
  CANTER_ACTOR_CRITIC_OPTIONS(option)                                                              \
  CANTER_LEARNER_OPTIONS(option)                                                                   \
  CANTER_ACTOR_CRITIC_UNITS(option)                                                                \
  CANTER_MORE_LEARNER_OPTIONS(option)

// For one that takes demonstrations.
#define CANTER_CLONING_OPTIONS(option)                                                             \
  option(std::optional<std::int64_t>, pretrain_updates, std::nullopt, between(0, 1e18),            \
         "Updates that only clone the demonstrations, before the first step. By default 2,000, if "\
         "there are any.")                                                                         \
  option(std::optional<Schedule>, bc_coef, std::nullopt, at_least(0),                              \
         "The weight of cloning them from then on. By default from 0.1 to 0 over 100,000 steps.")  \
  option(int, bc_batch_size, 64, between(1, 1e7),                                                  \
         "The decisions that are cloned in a minibatch, for each group of agents.")

// PPO and A2C end with this.
#define CANTER_CURIOSITY_AFTER_OPTION(option)                                                      \
  option(std::optional<std::int64_t>, curiosity_after, std::nullopt, between(0, 1e18),             \
         "Turns on a `curiosity` of 0.5 if the rewards of this many steps have all been equal. "   \
         "0 never does. By default 10,000 for one agent, and 0 for several.")

// All that a new learner from rollouts needs, after its own.
#define CANTER_ROLLOUT_OPTIONS(option)                                                             \
  option(Schedule, learning_rate, 3e-4, at_least(0), "The optimiser's step size.")                 \
  option(int, n_steps, 256, at_least(1), "Steps of each environment between updates.")             \
  option(int, batch_size, 256, at_least(1), "The most transitions in a minibatch.")                \
  option(int, n_epochs, 4, at_least(1), "Passes over each rollout.")                               \
  option(float, gamma, 0.99F, between(0, 1), "The discount for each of an agent's decisions.")     \
  option(float, gae_lambda, 0.95F, between(0, 1), "Trades an advantage's bias against its noise.") \
  option(bool, normalize_advantage, true, any_value, "Standardises each rollout's advantages.")    \
  option(OptimizerKind, optimizer, OptimizerKind::adam, any_value, "The optimiser.")               \
  CANTER_ON_POLICY_OPTIONS(option)
// clang-format on

}  // namespace canter
