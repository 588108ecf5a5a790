#pragma once

#include "canter/learn/learner_options.hpp"
#include "canter/learn/replay_options.hpp"
#include "canter/policy/q_actor_critic.hpp"

// The options that SAC's and TD3's lists begin with.
// clang-format off
#define CANTER_OFF_POLICY_OPTIONS(option)                                                          \
  option(std::optional<Schedule>, learning_rate, std::nullopt, at_least(0),                        \
         "The optimiser's step size. By default 1e-3; 3e-4 for images.")                           \
  option(std::optional<Schedule>, critic_learning_rate, std::nullopt, at_least(0),                 \
         "The critic's step size, if it is not `learning_rate`.")                                  \
  option(std::optional<int>, buffer_size, std::nullopt, between(1, 1e9),                           \
         "The most transitions of its own that are kept. By default 1,000,000; 100,000 for "       \
         "images.")                                                                                \
  option(std::optional<std::int64_t>, learning_starts, std::nullopt, between(0, 1e18),             \
         "Steps before the first update, which are random unless it has pretrained. By default "   \
         "5,000 for TD3; 1,000 for SAC, or 10,000 if an action has over four ranges.")             \
  option(std::optional<int>, batch_size, std::nullopt, between(1, 1e7),                            \
         "Transitions in an update, for each group of agents. By default 128; 64 for images.")     \
  option(float, gamma, 0.99F, between(0, 1), "The discount for each of an agent's decisions.")     \
  option(std::optional<float>, tau, std::nullopt, between(1e-9, 1),                                \
         "How far each update of the targets moves them. By default 0.005 for SAC, 0.01 for TD3.") \
  option(std::optional<int>, n_steps, std::nullopt, between(1, 10'000),                            \
         "The rewards in an n-step return. By default 1 for SAC and 2 for TD3.")                   \
  option(std::optional<int>, train_freq, std::nullopt, at_least(1),                                \
         "Steps, of all environments together, between rounds of updates. By default 1; 2 for "    \
         "images.")                                                                                \
  option(int, gradient_steps, 1, at_least(1), "Updates in a round.")                               \
  option(int, policy_delay, 2, at_least(1), "Updates of the critics for each of the actor.")       \
  option(int, top_quantiles_to_drop_per_net, 2, at_least(0),                                       \
         "With `n_quantiles`, how many of the highest are left out of a target, for each critic.") \
  option(std::optional<float>, max_grad_norm, std::nullopt, positive,                              \
         "Clips the actor's gradient to this norm, and the critics'.")                             \
  option(OptimizerKind, optimizer, OptimizerKind::adam, any_value, "The optimiser.")               \
  option(float, optimizer_eps, 1e-8F, positive, "The epsilon of Adam or RMSprop.")                 \
  option(std::optional<std::int64_t>, pretrain_updates, std::nullopt, between(0, 1e18),            \
         "Updates on the demonstrations alone, before the first step. By default 5,000, if there " \
         "are any.")                                                                               \
  option(float, pretrain_bc_coef, 0.4F, at_least(0),                                               \
         "The weight of cloning the demonstrations in pretraining, in units of the mean |Q|.")     \
  option(std::optional<Schedule>, bc_coef, std::nullopt, at_least(0),                              \
         "The weight of cloning them after pretraining. By default it falls from "                 \
         "`pretrain_bc_coef` to 0 over the 10,000 steps after `learning_starts`.")                 \
  option(std::optional<float>, demo_share, std::nullopt, between(0, 1),                            \
         "The share of each batch that is demonstrations, unless `prioritized`. By default 0.5.")  \
  CANTER_PRIORITY_OPTIONS(option)                                                                  \
  CANTER_HINDSIGHT_OPTIONS(option)                                                                 \
  CANTER_Q_ACTOR_CRITIC_OPTIONS(option)                                                            \
  CANTER_LEARNER_OPTIONS(option)                                                                   \
  CANTER_MORE_LEARNER_OPTIONS(option)
// clang-format on

namespace canter {

/// Fills in those that are unset.
template <class Options>
void set_off_policy_defaults(Options& unset, const EnvSpec& spec, int /*ranks*/) {
  unset = widen(with_defaults(narrow<QActorCriticOptions>(unset), spec), unset);
  if (unset.n_quantiles && unset.top_quantiles_to_drop_per_net >= *unset.n_quantiles)
    fail("option 'top_quantiles_to_drop_per_net' must leave some of the {} n_quantiles",
         *unset.n_quantiles);
  const bool images = unset.conv.has_value();
  unless_set(unset.learning_rate, images ? 3e-4 : 1e-3);
  unless_set(unset.buffer_size, images ? 100'000 : 1'000'000);
  unless_set(unset.learning_starts, 1000);
  unless_set(unset.batch_size, images ? 64 : 128);
  unless_set(unset.tau, 0.005F);
  unless_set(unset.n_steps, 1);
  unless_set(unset.train_freq, images ? 2 : 1);
  if (!unset.prioritized) unless_set(unset.demo_share, 0.5F);
}

/// The weight of the cloning term, in typical rewards. It follows the mean `magnitude` of the
/// values, as Fujimoto and Gu's (2021) eq. 5 has it, whose alpha is 1 / coef.
template <class Options>
float cloning_weight(const Options& options, bool is_pretraining, std::int64_t steps,
                     double magnitude) {
  const float later = options.bc_coef
                          ? (*options.bc_coef)(steps)
                          : Schedule::linear(options.pretrain_bc_coef, 0, 10'000)(
                                std::max<std::int64_t>(0, steps - *options.learning_starts));
  const float coef = is_pretraining ? options.pretrain_bc_coef : later;
  return coef * static_cast<float>(std::max(1.0, magnitude));
}

}  // namespace canter
