#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "canter/learn/a2c.hpp"
#include "canter/learn/dqn.hpp"
#include "canter/learn/dqn_options.hpp"
#include "canter/learn/ppo.hpp"
#include "canter/learn/sac.hpp"
#include "canter/learn/td3.hpp"

/// Published settings, as options to start from.
namespace canter::presets {

/// The multi-agent A2C of Christianos et al. 2021, for 8 environments and any sharing.
inline A2COptions multi_agent_a2c() {
  return {.learning_rate = 3e-4,
          .optimizer = OptimizerKind::adam,
          .ent_coef = 0.01,
          .normalize_rewards = false,
          .activation = Activation::relu,
          .normalize_observations = false,
          .normalize_actions = false};
}

/// That, with the paper's own recipe for selective sharing. Canter's default recipe finds the true
/// groups where this one does not: see docs/multi-agent.md.
inline A2COptions seps() {
  A2COptions options = multi_agent_a2c();
  options.sharing = Sharing::selective;
  options.sharing_criterion = SepsCriterion::davies_bouldin;
  options.sharing_restart = true;
  options.sharing_capacity = 6'000'000;  // all of a warm-up with up to 30 agents
  options.sharing_target = SepsTarget::next;
  options.sharing_standardize = false;
  options.sharing_learning_rate = 3e-4F;
  return options;
}

/// A2C for kart racing, on one environment whose observation is a stack of 16 grey frames.
inline A2COptions kart_small() {
  return {.learning_rate = 1e-3,
          .n_steps = 16,
          .optimizer = OptimizerKind::adam,
          .ent_coef = 0,
          .vf_coef = 1,
          .max_grad_norm = std::nullopt,
          .optimizer_eps = 1e-8F,
          .update_at_episode_end = true,
          .normalize_rewards = false,
          .hidden = {32},
          .conv = conv::halving({32, 64}),
          .center_images = true,
          .memory = Cell::lstm,
          .memory_size = 128,
          .memory_over = MemoryOver::frames,
          .critic_conv = conv::halving({32}),
          .fit_ranges = false,
          .normalize_actions = false};
}

/// The same networks, with steps that do not saturate their LSTMs: see docs/pixels.md.
inline A2COptions kart_steady() {
  A2COptions options = kart_small();
  options.max_fan_in = 128;
  options.normalize_rewards = true;
  options.ent_coef = 0.01;
  return options;
}

inline A2COptions kart_big() {
  A2COptions options = kart_small();
  options.hidden = {128};
  options.conv = conv::halving({32, 64, 128});
  options.memory_size = 512;
  options.critic_conv = conv::halving({32, 64});
  return options;
}

/// PPO on Atari (Schulman et al. 2017), for 8 environments with stacks of four 84 by 84 frames.
inline PPOOptions nature() {
  return {.learning_rate = 2.5e-4,
          .n_steps = 128,
          .batch_size = 256,
          .n_epochs = 4,
          .clip_range = 0.1,
          .ent_coef = 0.01,
          .normalize_rewards = false,
          .hidden = {512},
          .conv = conv::nature(),
          .fit_ranges = false,
          .normalize_actions = false};
}

/// PPO by self-play for Rung. `returns = Returns::monte_carlo` gives its other form.
inline PPOOptions rung() {
  return {.learning_rate = 5e-5,
          .batch_size = 64,
          .n_epochs = 4,
          .gamma = 0.999F,
          .ent_coef = 0.01,
          .optimizer_eps = 1e-8F,
          .n_episodes = 128,
          .normalize_rewards = false,
          .hidden = {256, 256},
          .activation = Activation::tanh,
          .normalize_observations = false,
          .normalize_actions = false};
}

/// DQfD on pixels, with half of each batch from the demonstrations.
inline DQNOptions dqfd_fixed_share() {
  return {.learning_rate = 1e-4,
          .buffer_size = 20'000,
          .learning_starts = 0,
          .batch_size = 32,
          .gamma = 0.95F,
          .n_steps = 10,
          .train_freq = 3,
          .target_update_interval = 10'000,
          .epsilon = Schedule::exponential(0.1, 0.01, 2'302'584),  // by 0.999999 a step
          .huber_delta = 1,
          .max_grad_norm = std::nullopt,
          .weight_decay = 5e-5F,
          .n_step_coef = 1,
          .margin = 0.8F,
          .pretrain_updates = 200'000,
          .demo_share = 0.5F,
          .hidden = {512},
          .conv = conv::nature(),
          .fit_ranges = false,
          .normalize_rewards = false};
}

/// DQfD as in Hester et al. 2018: prioritised and dueling.
inline DQNOptions dqfd_paper() {
  DQNOptions options = dqfd_fixed_share();
  options.buffer_size = 1'000'000;
  options.gamma = 0.99F;
  options.train_freq = 4;
  options.epsilon = 0.01;
  options.weight_decay = 1e-5F;
  options.pretrain_updates = 750'000;
  options.demo_share = std::nullopt;
  options.prioritized = true;
  options.priority_beta = Schedule::linear(0.6, 1, 50'000'000);
  options.dueling = true;
  return options;
}

/// SAC as in Haarnoja et al. 2018, and as Stable-Baselines3 has it by default.
inline SACOptions sac_paper() {
  return {.learning_rate = 3e-4,
          .buffer_size = 1'000'000,
          .learning_starts = 100,
          .batch_size = 256,
          .tau = 0.005F,
          .n_steps = 1,
          .train_freq = 1,
          .policy_delay = 1,
          .hidden = {256, 256},
          .normalize_observations = false,
          .critic_layer_norm = false,
          .normalize_rewards = false,
          .ent_coef_init = 1};
}

/// Truncated quantile critics, as in Kuznetsov et al. 2020.
inline SACOptions tqc_paper() {
  SACOptions options = sac_paper();
  options.n_critics = 5;
  options.n_quantiles = 25;
  options.critic_hidden = {512, 512, 512};
  return options;
}

/// TD3 as in Fujimoto et al. 2018.
inline TD3Options td3_paper() {
  return {.learning_rate = 1e-3,
          .buffer_size = 1'000'000,
          .learning_starts = 10'000,
          .batch_size = 100,
          .tau = 0.005F,
          .n_steps = 1,
          .train_freq = 1,
          .policy_delay = 2,
          .hidden = {400, 300},
          .normalize_observations = false,
          .critic_layer_norm = false,
          .normalize_rewards = false,
          .action_noise = 0.1,
          .preactivation_coef = 0};
}

/// Each preset of a learner, by name.
template <class Options>
auto named() {
  using Entry = std::pair<std::string_view, Options>;
  if constexpr (std::is_same_v<Options, A2COptions>) {
    return std::array{Entry("multi_agent_a2c", multi_agent_a2c()), Entry("seps", seps()),
                      Entry("kart_small", kart_small()), Entry("kart_steady", kart_steady()),
                      Entry("kart_big", kart_big())};
  } else if constexpr (std::is_same_v<Options, DQNOptions>) {
    return std::array{Entry("dqfd_fixed_share", dqfd_fixed_share()),
                      Entry("dqfd_paper", dqfd_paper())};
  } else if constexpr (std::is_same_v<Options, PPOOptions>) {
    return std::array{Entry("nature", nature()), Entry("rung", rung())};
  } else if constexpr (std::is_same_v<Options, SACOptions>) {
    return std::array{Entry("sac_paper", sac_paper()), Entry("tqc_paper", tqc_paper())};
  } else if constexpr (std::is_same_v<Options, TD3Options>) {
    return std::array{Entry("td3_paper", td3_paper())};
  } else {
    return std::array<Entry, 0>();
  }
}

}  // namespace canter::presets
