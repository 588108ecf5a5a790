#pragma once

#include <span>
#include <vector>

#include "canter/env/actions.hpp"
#include "canter/env/observation.hpp"
#include "canter/env/spec.hpp"

namespace canter {

/// One agent's decisions in one episode, or in a stretch of one, as the environment gave and took
/// them. Fill it with `see`, `act`, `see`, ..., and end with a `see` unless it terminated.
struct Trajectory {
  Trajectory(const EnvSpec& spec, int of_agent);

  int agent;
  Observations observations;       ///< with their masks
  Tensor actions;                  ///< as ActionLayout::dtype says
  std::vector<float> rewards{};    ///< all that the agent earned from each action to its next
  std::vector<float> log_probs{};  ///< under the policy that acted, if they are known
  bool terminated = false;
  std::vector<double> exact_rewards{};  ///< if they are known; see `reward`
  std::vector<int> slips{};  ///< steps whose actions were mistakes: learned from, but not imitated

  Index steps() const { return actions.rows(); }
  Observation observation(Index step) const { return {observations, step}; }
  Action action(Index step) const { return {actions, step}; }

  /// The exact one, unless `rewards` has been changed since.
  double reward(Index step) const {
    const bool is_exact = step < std::ssize(exact_rewards) && exact_rewards[step] != 0 &&
                          static_cast<float>(exact_rewards[step]) == rewards[step];
    return is_exact ? exact_rewards[step] : rewards[step];
  }
  void set_reward(Index step, double reward);

  /// Adds an observation to fill in. Its mask starts as all ones.
  ObservationWriter see();
  void see(Observation observation) { see().copy(observation); }

  void act(Action action, double reward);
  /// For a Discrete space.
  void act(int choice, double reward);

  void persist(const Archive& archive);
};

/// Throws, naming the episode and the step, unless a learner made for `spec` can train on them all.
void check_trajectories(std::span<const Trajectory> trajectories, const EnvSpec& spec);

}  // namespace canter
