#include "canter/learn/presets.hpp"

namespace canter::presets {

A2COptions a2c_plain() {
  return {.learning_rate = 7e-4,
          .gamma = 0.99F,
          .gae_lambda = 1,
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

A2COptions multi_agent_a2c() {
  return {.learning_rate = 3e-4,
          .gamma = 0.99F,
          .gae_lambda = 1,
          .optimizer = OptimizerKind::adam,
          .ent_coef = 0.01,
          .normalize_rewards = false,
          .activation = Activation::relu,
          .normalize_observations = false,
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

A2COptions seps() {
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

A2COptions kart_small() {
  return {.learning_rate = 1e-3,
          .n_steps = 16,
          .gamma = 0.99F,
          .gae_lambda = 1,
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
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

A2COptions kart_steady() {
  A2COptions options = kart_small();
  options.max_fan_in = 128;
  options.ent_coef = 0.01;
  return options;
}

A2COptions kart_big() {
  A2COptions options = kart_small();
  options.hidden = {128};
  options.conv = conv::halving({32, 64, 128});
  options.memory_size = 512;
  options.critic_conv = conv::halving({32, 64});
  return options;
}

PPOOptions ppo_plain() {
  return {.learning_rate = 3e-4,
          .gamma = 0.99F,
          .gae_lambda = 0.95F,
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

PPOOptions nature() {
  return {.learning_rate = 2.5e-4,
          .n_steps = 128,
          .batch_size = 256,
          .n_epochs = 4,
          .gamma = 0.99F,
          .gae_lambda = 0.95F,
          .clip_range = 0.1,
          .ent_coef = 0.01,
          .normalize_rewards = false,
          .hidden = {512},
          .conv = conv::nature(),
          .fit_ranges = false,
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

PPOOptions rung() {
  return {.learning_rate = 5e-5,
          .batch_size = 64,
          .n_epochs = 4,
          .gamma = 0.999F,
          .gae_lambda = 0.95F,
          .ent_coef = 0.01,
          .optimizer_eps = 1e-8F,
          .n_episodes = 128,
          .normalize_rewards = false,
          .hidden = {256, 256},
          .activation = Activation::tanh,
          .normalize_observations = false,
          .normalize_actions = false,
          .average_weights = 0,
          .curiosity_after = 0};
}

DQNOptions dqn_plain() { return {.n_steps = 1, .average_weights = 0, .munchausen = 0}; }

DQNOptions dqfd_fixed_share() {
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
          .normalize_rewards = false,
          .average_weights = 0,
          .munchausen = 0};
}

DQNOptions dqfd_paper() {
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

SACOptions sac_paper() {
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
          .average_weights = 0,
          .ent_coef_init = 1};
}

SACOptions tqc_paper() {
  SACOptions options = sac_paper();
  options.n_critics = 5;
  options.n_quantiles = 25;
  options.critic_hidden = {512, 512, 512};
  return options;
}

TD3Options td3_paper() {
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

}  // namespace canter::presets
