#pragma once

#include <functional>
#include <span>
#include <vector>

#include "canter/learn/frozen_features.hpp"
#include "canter/learn/microbatches.hpp"
#include "canter/policy/actor_critic.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/rollout.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Plays an actor-critic policy, and keeps what happened as a rollout for each of its groups.
class RolloutBuffer {
 public:
  /// `steps` is how long a rollout is expected to be. The policy and the pool must outlive this.
  /// With `keeps_features`, those of frozen encoders stand for the networks' inputs.
  RolloutBuffer(ActorCritic& policy, ThreadPool& pool, int steps, bool keeps_observations = false,
                bool keeps_features = true);

  Collector& collector() { return collector_; }
  std::span<Rollout> rollouts() { return rollouts_; }

  /// Samples an action for each of `rows`, or takes that of `behavior`, and opens its transition.
  void act(const Batch& batch, std::span<const int> rows, Rng& rng, Actions& actions,
           const Behavior* behavior = nullptr);
  /// Closes the transitions that this step ends.
  void observe(const Batch& batch);

  /// Ends the rollouts at `batch`, the last one observed. A transition that is still open is held
  /// for the next rollout; with `whole_episodes`, so is its whole episode.
  void cut(const Batch& batch, bool whole_episodes);
  /// For every entry, after `cut`. If the heartbeat throws, it can be called again.
  void predict_values(const std::function<void()>& heartbeat = {});
  /// Or only for those that returns bootstrap from. The rest get 0.
  void predict_last_values();
  /// Starts the next rollouts with what `cut` held back.
  void carry_over();

  /// In place of playing: takes in trajectories that have passed `check_trajectories`, and ends the
  /// rollouts. Where they have no log-probabilities, this policy is taken to have played them.
  void adopt(std::span<const Trajectory> trajectories, const std::function<void()>& heartbeat);

  void persist(const Archive& archive);

 private:
  struct Acting {
    std::vector<int> rows;  // of one group, in this step
    int first = 0;          // the slot of the first of them
  };

  Rollout& rollout_of(int row) { return rollouts_[group_of_row_[row]]; }
  void encode(const Batch& batch, int row, Moment moment, int slot);
  void take_behavior(const Behavior& behavior, std::span<const int> rows, Slice slice,
                     ActorCriticPass& pass);
  /// Adds an entry whose only use is its value.
  int bootstrap(const Batch& batch, int row, Moment moment);
  void predict_bootstrap_values(int group);
  void link_to(const Batch& batch, int row, int next);
  template <class Visit>
  void for_each_held(Visit visit);

  ActorCritic* policy_;
  Collector collector_;
  std::vector<int> unlinked_;  // each row's closed transition, until its next entry is made
  std::vector<int> group_of_row_;
  std::vector<Rollout> rollouts_;
  std::vector<Acting> acting_;
  std::vector<Samples> bootstraps_;  // a workspace for each group
  RowMemory memory_;
  std::optional<FrozenFeatures> frozen_;
  Microbatches microbatches_;
  PerThread<ActorCriticPass> passes_;
};

}  // namespace canter
