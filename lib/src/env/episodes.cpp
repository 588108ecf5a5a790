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

}  // namespace canter
