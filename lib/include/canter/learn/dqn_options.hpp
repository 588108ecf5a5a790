#pragma once

#include "canter/learn/learner_options.hpp"
#include "canter/learn/replay_options.hpp"
#include "canter/policy/q_policy.hpp"

namespace canter {

// clang-format off
#define CANTER_DQN_OPTIONS(option)                                                                 \
  option(std::optional<Schedule>, learning_rate, std::nullopt, at_least(0),                        \
         "The optimiser's step size. By default 1e-3; 5e-4 for DQfD; 1e-4 for images.")            \
  option(int, buffer_size, 100'000, between(1, 1e9),                                               \
         "The most transitions of its own that are kept. Demonstrations come on top.")             \
  option(std::optional<std::int64_t>, learning_starts, std::nullopt, between(0, 1e18),             \
         "Steps before the first update, which also waits for one batch. By default 1,000; 0 for " \
         "DQfD.")                                                                                  \
  option(std::optional<int>, batch_size, std::nullopt, between(1, 1e7),                            \
         "Transitions in an update, for each group of agents. By default 128; 32 for images; 256 " \
         "with memory over steps.")                                                                \
  option(float, gamma, 0.99F, between(0, 1), "The discount for each of an agent's decisions.")     \
  option(std::optional<int>, n_steps, std::nullopt, between(1, 10'000),                            \
         "The rewards in an n-step return. By default 5; 1 with `hindsight` or one-hot "           \
         "observations; 10 for DQfD.")                                                             \
  option(std::optional<int>, train_freq, std::nullopt, at_least(1),                                \
         "Steps, of all environments together, between rounds of updates. By default 2; 4 for "    \
         "images; 16 with memory over steps.")                                                     \
  option(int, gradient_steps, 1, at_least(1), "Updates in a round.")                               \
  option(std::optional<std::int64_t>, target_update_interval, std::nullopt, between(1, 1e18),      \
         "Steps between updates of the target network; in pretraining, updates. By default 250, "  \
         "or 2,000 for images; `train_freq` if `tau` is under 1.")                                 \
  option(float, tau, 1, between(1e-9, 1), "How far such an update moves it: 1 is a copy.")         \
  option(std::optional<Schedule>, epsilon, std::nullopt, between(0, 1),                            \
         "The chance of a random legal action. By default from 1 to 0.05 over 10,000 steps; "      \
         "0.01 for DQfD.")                                                                         \
  option(std::optional<float>, huber_delta, std::nullopt, positive,                                \
         "The TD error beyond which its loss is linear. By default 10 typical rewards; 1 for "     \
         "DQfD.")                                                                                  \
  option(bool, double_q, true, any_value, "The online network chooses the target's action.")       \
  option(std::optional<float>, max_grad_norm, 10.0F, positive,                                     \
         "Clips the gradient to this norm, over all networks together.")                           \
  option(OptimizerKind, optimizer, OptimizerKind::adam, any_value, "The optimiser.")               \
  option(float, optimizer_eps, 1e-8F, positive, "The epsilon of Adam or RMSprop.")                 \
  option(std::optional<float>, weight_decay, std::nullopt, at_least(0),                            \
         "L2: the weights times this are added to their gradient. By default 0; 1e-5 for DQfD.")   \
  option(std::optional<float>, n_step_coef, std::nullopt, at_least(0),                             \
         "The weight of an n-step loss beside the 1-step one; 1 for DQfD. Unset, DQN has one "     \
         "loss, over `n_steps`.")                                                                  \
  option(InUnits<0.8F>, margin, {}, at_least(0),                                                   \
         "How far above the others a demonstrated action's value should be. By default 0.8 "       \
         "typical rewards.")                                                                       \
  option(Schedule, margin_coef, 1, at_least(0), "The weight of the margin loss.")                  \
  option(std::optional<std::int64_t>, pretrain_updates, std::nullopt, between(0, 1e18),            \
         "Updates on the demonstrations alone, before the first step. By default 0; 5,000 for "    \
         "DQfD.")                                                                                  \
  option(std::optional<float>, demo_share, std::nullopt, between(0, 1),                            \
         "The share of each batch that is demonstrations, unless `prioritized`. By default 0.5 "   \
         "for DQfD.")                                                                              \
  CANTER_PRIORITY_OPTIONS(option)                                                                  \
  CANTER_Q_OPTIONS(option)                                                                         \
  CANTER_LEARNER_OPTIONS(option)                                                                   \
  CANTER_Q_UNITS(option)                                                                           \
  CANTER_MORE_LEARNER_OPTIONS(option)                                                              \
  option(int, sequence_length, 16, between(1, 10'000),                                             \
         "With memory over steps, the most decisions that a gradient flows back through.")         \
  option(int, burn_in, 8, between(0, 10'000),                                                      \
         "Decisions before such a sequence that only bring its stored memory up to date.")        \
  option(float, self_imitation, 0, between(0, 0.5),                                                \
         "The share of its own episodes, the best ones, that it imitates as demonstrations.")         \
  CANTER_HINDSIGHT_OPTIONS(option)                                                                 \
  option(std::optional<float>, munchausen, std::nullopt, between(0, 1),                            \
         "How much of an action's shortfall from the best is taken off its target, which widens "  \
         "the gaps between Q-values. By default 0.9; 0 for DQfD, or without `normalize_rewards`.")
// clang-format on

/// DQN's and DQfD's.
struct DQNOptions {
  CANTER_LAZY_OPTIONS(CANTER_DQN_OPTIONS)
};

/// Fills in those that are unset. `huber_delta` is its default, in typical rewards.
void set_dqn_defaults(DQNOptions& unset, const EnvSpec& spec, float huber_delta = 10);

}  // namespace canter
