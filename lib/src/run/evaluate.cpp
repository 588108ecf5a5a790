#include "canter/run/evaluate.hpp"

namespace canter {

Evaluation Evaluation::of(std::vector<Episode> episodes) {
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

BorrowedEnvs::BorrowedEnvs(VecEnv& envs) : envs_(&envs), log_(envs.spec()) {
  envs.swap_episodes(log_);
}

BorrowedEnvs::~BorrowedEnvs() {
  envs_->swap_episodes(log_);
  envs_->abandon();
}

Evaluation evaluate(Policy& policy, VecEnv& envs, const EvaluateOptions& options,
                    const std::function<void()>& heartbeat, Spectator* spectator) {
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
