#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <vector>

#include "canter/env/batch.hpp"

namespace canter {

struct Episode {
  int env = 0;
  std::int64_t length = 0;
  std::vector<double> returns;  ///< of each agent, undiscounted
  NamedNumbers info;            ///< as it stood at the end

  double total() const { return std::accumulate(returns.begin(), returns.end(), 0.0); }

  void persist(const Archive& archive);
};

/// Counts steps, sums rewards, and remembers the latest episodes.
class EpisodeLog {
 public:
  static constexpr int window = 100;

  explicit EpisodeLog(const EnvSpec& spec, std::int64_t steps = 0);

  void record(const Batch& batch);

  /// Drops the episodes under way.
  void restart();

  /// Environment steps so far. One step is one `step` of one environment.
  std::int64_t steps() const { return steps_; }
  /// Episodes so far.
  std::int64_t count() const { return count_; }

  /// The latest `n` episodes, or as many as are remembered, oldest first.
  auto latest(std::int64_t n = window) const {
    return std::views::iota(count_ - std::min({n, count_, std::int64_t{std::ssize(ring_)}}),
                            count_) |
           std::views::transform(
               [this](std::int64_t i) -> const Episode& { return ring_[i % ring_.size()]; });
  }
  /// Those that ended in the last step.
  auto just_ended() const { return latest(just_ended_); }

  /// Means over the latest episodes: "return", "length", "return/<agent>" if there are several
  /// agents, and "info/<key>". Empty before the first episode ends.
  NamedNumbers means(const EnvSpec& spec) const;

  void persist(const Archive& archive);

 private:
  void finish(const Batch& batch, int env);

  std::int64_t steps_;
  std::int64_t count_ = 0;
  int just_ended_ = 0;
  std::vector<double> returns_;
  std::vector<std::int64_t> lengths_;
  std::vector<Episode> ring_;
};

}  // namespace canter
