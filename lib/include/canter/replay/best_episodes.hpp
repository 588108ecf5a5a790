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

  void add_demonstration(const Trajectory& episode) {
    double sum = 0;
    for (Index step = 0; step < episode.steps(); ++step) sum += episode.reward(step);
    std::vector<double>& worst = agents_[episode.agent].worst_shown;
    if (worst.empty() || sum < worst[0]) worst = {sum};
  }

  void begin_episode(int row) { returns_[row] = 0; }

  /// Whether this transition ends an episode that is among the best `share`.
  bool ends_one(const Earning& earned, float share) {
    const double own = returns_[earned.row] += earned.reward;
    if (earned.ending == Ending::acts_again) return false;
    auto& [latest, worst_shown] = agents_[earned.row % agents_.size()];
    if (latest.size() == remembered) latest.erase(latest.begin());
    latest.push_back(own);
    const auto share_of = [&](auto holds) {
      return static_cast<float>(std::ranges::count_if(latest, holds)) /
             static_cast<float>(latest.size());
    };
    // Most episodes may tie, as before a rare reward is found, and then none of those stands out.
    return latest.size() >= enough && (worst_shown.empty() || own >= worst_shown[0]) &&
           share_of([&](double other) { return other > own; }) < share &&
           share_of([&](double other) { return other < own; }) >= 0.5F;
  }

  /// Leaves only what it knows of the demonstrations.
  void forget_experience() {
    for (Agent& agent : agents_) agent.latest.clear();
  }

  void persist(const Archive& archive) {
    if (archive.has_rows("returns", std::ssize(returns_))) archive("returns", returns_);
    for (Index i = 0; Agent& agent : agents_) {
      archive[i].resizable("latest", agent.latest);
      archive[i].resizable("worst_shown", agent.worst_shown);
      archive[i++].check(agent.latest.size() <= remembered, "latest");
    }
  }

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
