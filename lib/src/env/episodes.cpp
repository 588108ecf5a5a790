#include "canter/env/episodes.hpp"

namespace canter {

NamedNumbers EpisodeLog::means(const EnvSpec& spec) const {
  NamedNumbers means;
  if (count_ == 0) return means;
  const auto n = static_cast<double>(std::ranges::ssize(latest()));
  std::vector<double> returns(spec.agents.size());
  NamedNumbers info_sums;
  NamedNumbers info_counts;
  for (const Episode& episode : latest()) {
    means["return"] += episode.total();
    means["length"] += static_cast<double>(episode.length);
    std::ranges::transform(returns, episode.returns, returns.begin(), std::plus{});
    for (const auto& [key, value] : episode.info) {
      info_sums[key] += value;
      ++info_counts[key];
    }
  }
  means["return"] /= n;
  means["length"] /= n;
  for (int agent = 0; spec.n_agents() > 1 && agent < spec.n_agents(); ++agent) {
    means.append("return/" + spec.agents[agent].name, returns[agent] / n);
  }
  for (const auto& [key, sum] : info_sums) means.append("info/" + key, sum / info_counts[key]);
  return means;
}

void EpisodeLog::persist(const Archive& archive) {
  archive.count("steps", steps_);
  archive.count("count", count_);

  archive("returns", returns_);
  archive.counts("lengths", lengths_);
  for (std::int64_t i = count_ - std::ranges::ssize(latest()); i < count_; ++i) {
    archive["latest"](std::to_string(i), ring_[i % ring_.size()]);
  }
}

void Episode::persist(const Archive& archive) {
  archive("env", env);
  archive.count("length", length);
  archive("returns", returns);
  archive("info", info);
}

EpisodeLog::EpisodeLog(const EnvSpec& spec, std::int64_t steps)
    : steps_(steps),
      returns_(spec.rows()),
      lengths_(spec.n_envs),
      ring_(std::max(window, spec.n_envs),
            Episode{.returns = std::vector<double>(spec.n_agents()), .info = {}}) {}

void EpisodeLog::record(const Batch& batch) {
  steps_ += batch.steps();
  just_ended_ = 0;
  for (int row = 0; row < batch.rows(); ++row) returns_[row] += batch.exact_reward(row);
  for (int env = 0; env < batch.spec().n_envs; ++env) {
    lengths_[env] += batch.stepped(env) ? 1 : 0;
    if (batch.episode_ended(env)) finish(batch, env);
  }
}

void EpisodeLog::restart() {
  std::ranges::fill(returns_, 0);
  std::ranges::fill(lengths_, 0);
  just_ended_ = 0;
}

void EpisodeLog::finish(const Batch& batch, int env) {
  Episode& episode = ring_[count_++ % ring_.size()];
  episode.env = env;
  episode.length = std::exchange(lengths_[env], 0);
  episode.info = batch.info(env);
  for (int row = batch.row(env, 0); double& sum : episode.returns) {
    sum = std::exchange(returns_[row++], 0);
  }
  ++just_ended_;
}

}  // namespace canter
