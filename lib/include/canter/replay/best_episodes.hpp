#pragma once

#include <algorithm>
#include <vector>

#include "canter/replay/collector.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Says which of a learner's own episodes are worth imitating (Oh et al. 2018): those near the top
/// of an agent's latest, and no worse than its worst demonstration.
class BestEpisodes {
 public:
  explicit BestEpisodes(const EnvSpec& spec) : returns_(spec.rows()), agents_(spec.agents.size()) {}

  void add_demonstration(const Trajectory& episode);

  void begin_episode(int row) { returns_[row] = 0; }

  /// Whether this transition ends an episode that is among the best `share`.
  bool ends_one(const Earning& earned, float share);

  /// Leaves only what it knows of the demonstrations.
  void forget_experience() {
    for (Agent& agent : agents_) agent.latest.clear();
  }

  void persist(const Archive& archive);

 private:
  static constexpr std::size_t remembered = 100, enough = 10;

  struct Agent {
    std::vector<double> latest;
    std::vector<double> worst_shown;  // empty without demonstrations
  };

  std::vector<double> returns_;  // by row, so far
  std::vector<Agent> agents_;
};

}  // namespace canter
