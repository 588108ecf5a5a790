#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/core/statistics.hpp"
#include "canter/env/policy.hpp"
#include "canter/env/vec_env.hpp"

namespace canter {

// clang-format off
#define CANTER_PLAY_OPTIONS(option, is_greedy)                                                     \
  option(int, episodes, 20, at_least(1), "Episodes to play.")                                      \
  option(bool, deterministic, is_greedy, any_value, "Takes the likeliest action, not a sample.")   \
  option(int, patience, 30'000, at_least(1), "Fails after this many steps in which none ends.")    \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the episodes, which are never training's.")
#define CANTER_EVALUATE_OPTIONS(option) CANTER_PLAY_OPTIONS(option, true)
// clang-format on

struct EvaluateOptions {
  CANTER_OPTIONS(CANTER_EVALUATE_OPTIONS)
};

struct Evaluation {
  double mean = 0;  ///< of the return, summed over agents
  double std = 0;
  double mean_length = 0;
  std::vector<double> per_agent{};  ///< each agent's mean return
  std::vector<Episode> episodes{};

  static Evaluation of(std::vector<Episode> episodes) {
    const auto summary = [&](auto measure) {
      std::vector<double> sample(episodes.size());
      std::ranges::transform(episodes, sample.begin(), measure);
      return Summary::of(sample);
    };
    const Summary total = summary(&Episode::total);
    Evaluation result{
        .mean = total.mean, .std = total.std, .mean_length = summary(&Episode::length).mean};
    for (std::size_t agent = 0; !episodes.empty() && agent < episodes[0].returns.size(); ++agent) {
      result.per_agent.push_back(summary([&](const Episode& e) { return e.returns[agent]; }).mean);
    }
    result.episodes = std::move(episodes);
    return result;
  }
};

/// Keeps an evaluation out of its environments' counts, and leaves them to start afresh.
class BorrowedEnvs {
 public:
  explicit BorrowedEnvs(VecEnv& envs) : envs_(&envs), log_(envs.spec()) {
    envs.swap_episodes(log_);
  }
  BorrowedEnvs(const BorrowedEnvs&) = delete;
  BorrowedEnvs& operator=(const BorrowedEnvs&) = delete;
  ~BorrowedEnvs() {
    envs_->swap_episodes(log_);
    envs_->abandon();
  }

 private:
  VecEnv* envs_;
  EpisodeLog log_;
};

/// Watches an evaluation. Environments that have played their share go on, but no longer count.
class Spectator {
 public:
  virtual ~Spectator() = default;
  virtual void on_act(const Batch& /*batch*/, const Actions& /*actions*/) {}
  virtual void on_step(const Batch& /*batch*/) {}
  virtual void on_episode(const Episode& /*episode*/, bool /*counts*/) {}
};

/// Resets `envs` and plays the policy in them, which changes nothing in the policy. If they are
/// training's own, its episodes restart. Each environment plays a fixed share of the episodes, or
/// short ones would be over-represented. `heartbeat` is called at each step, and may throw to stop.
inline Evaluation evaluate(Policy& policy, VecEnv& envs, const EvaluateOptions& options = {},
                           const std::function<void()>& heartbeat = {},
                           Spectator* spectator = nullptr) {
  constexpr std::uint64_t stream = UINT64_MAX;  // training's are its counts of steps
  Rng rng(checked(options).seed, stream);
  const int n_envs = envs.spec().n_envs;
  std::vector<int> owed(n_envs, options.episodes / n_envs);
  for (int env = 0; env < options.episodes % n_envs; ++env) ++owed[env];

  const BorrowedEnvs borrowed(envs);
  Actions actions(envs.spec());
  RowMemory memory;
  std::vector<int> rows;
  std::vector<Episode> episodes;
  envs.reset(rng());
  for (int waited = 0; std::ssize(episodes) < options.episodes; ++waited) {
    if (waited >= std::max(options.patience, envs.spec().max_steps)) {
      fail(
          "an episode has not ended in {} steps: give the environment max_steps, or raise patience",
          waited);
    }
    if (heartbeat) heartbeat();
    const Batch& batch = envs.batch();
    policy.act({.batch = batch,
                .rows = acting_rows(batch, rows),
                .rng = rng,
                .deterministic = options.deterministic,
                .memory = &memory},
               actions);
    if (spectator != nullptr) spectator->on_act(batch, actions);
    envs.step(actions);
    for (int row = 0; row < batch.rows(); ++row) batch.check_reward(row);
    if (spectator != nullptr) spectator->on_step(batch);
    for (const Episode& episode : envs.episodes().just_ended()) {
      if (spectator != nullptr) spectator->on_episode(episode, owed[episode.env] > 0);
      if (owed[episode.env] == 0) continue;
      --owed[episode.env];
      episodes.push_back(episode);
      waited = -1;
    }
  }
  return Evaluation::of(std::move(episodes));
}

}  // namespace canter
