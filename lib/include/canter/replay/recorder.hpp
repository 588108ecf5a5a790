#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "canter/replay/collector.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Writes down what happens in a batch's rows, as a trajectory for each agent and episode.
class Recorder {
 public:
  explicit Recorder(const EnvSpec& spec)
      : spec_(spec), collector_(spec.rows()), open_(spec.rows()), ended_(spec.n_envs) {}

  /// Before a step.
  void on_act(const Batch& batch, const Actions& actions);

  /// After that, for a row whose action was not the one that its player meant.
  void mark_slip(int row) {
    open_[row]->slips.push_back(static_cast<int>(open_[row]->steps()) - 1);
  }

  /// After the step.
  void on_step(const Batch& batch);

  /// Truncates every trajectory that is under way, at the last observation that it has had.
  void stop(const Batch& batch);

  /// An environment's trajectories that have ended since the last call.
  std::vector<Trajectory> take(int env) { return std::exchange(ended_[env], {}); }

  /// Of the trajectories under way: `take` those that have ended first.
  void persist(const Archive& archive);

 private:
  EnvSpec spec_;
  Collector collector_;
  std::vector<std::optional<Trajectory>> open_;
  std::vector<std::vector<Trajectory>> ended_;
};

}  // namespace canter
