#pragma once

#include <vector>

#include "canter/env/action_scale.hpp"
#include "canter/math/returns.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/columns.hpp"
#include "canter/replay/episode_index.hpp"
#include "canter/replay/observation_store.hpp"
#include "canter/replay/replay_buffer.hpp"
#include "canter/replay/reward_filter.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Raw transitions of any number of environments and agents, in named columns. Demonstrations
/// take the first slots for good, and the latest `capacity` of the agents' own go round a ring
/// after them. Each links to the same agent's next in its episode, which is what n-step returns
/// and sequences follow.
class TransitionStore {
 public:
  /// Up to n transitions from one on:  reward = sum_k gamma^k r_k.
  struct Window {
    float reward;
    float discount;  ///< of the value after the last; 0 if that terminated
    int last;
    float inner_discounts = 0;  ///< the sum of those of the steps after the first
  };

  /// Refuses a capacity that the machine's memory cannot hold. `memory` is the width of a policy's
  /// recurrent state. `for_hindsight`, it also lists each episode's slots, and keeps the last
  /// observation of one that terminates.
  TransitionStore(const EnvSpec& spec, int capacity, Index memory = 0, bool for_hindsight = false);

  /// The slots in use, which are those from 0.
  int size() const { return static_cast<int>(columns_.rows()); }
  int demonstrations() const { return demonstrations_; }
  Index bytes() const;

  int agent(int slot) const { return columns_[agent_column].row<int>(slot)[0]; }
  /// As `action_scale` samples it, so within [-1, 1]. It is padded to the widest agent's.
  std::span<const float> actions(int slot) const {
    return columns_[action_column].row<float>(slot);
  }
  const ActionScale& action_scale(int agent) const { return action_scales_[blocks_[agent]]; }
  /// For a Discrete space, counted from 0 whatever its start.
  int action(int slot) const { return static_cast<int>(actions(slot)[0]); }
  /// The recurrent state that it was decided in; zeros for a demonstration.
  std::span<const float> memory(int slot) const { return columns_[memory_column].row<float>(slot); }
  /// The same agent's slots around this one in its episode. They are negative where there is none.
  int next(int slot) const { return columns_[next_column].row<int>(slot)[0]; }
  int previous(int slot) const { return previous_[slot]; }
  const EpisodeIndex& episodes() const { return *episodes_; }
  /// Of the last transition that a row has closed.
  int last_slot(int row) const { return trails_[row].last_slot; }

  /// Whether its action is one to copy: a demonstration's that is no slip, or a promoted one.
  bool is_imitated(int slot) const { return imitated_[slot] != 0; }

  void read(int slot, ObservationWriter out) const {
    store_of(agent(slot)).read(key(slot, 0), out);
  }
  /// Whether what it led to was kept. If not, `read_next` gives its own observation again.
  bool has_next(int slot) const;
  void read_next(int slot, ObservationWriter out) const {
    store_of(agent(slot)).read(key(slot, 1), out);
  }

  /// It is shorter at an episode's end, and at the newest transition.
  Window window(int slot, int n, float gamma, const RewardFilter& filter = {}) const {
    Window window{.reward = filter(reward(slot)), .discount = gamma, .last = slot};
    for (; n > 1 && next(window.last) >= 0; --n, window.discount *= gamma) {
      window.last = next(window.last);
      window.reward += window.discount * filter(reward(window.last));
      window.inner_discounts += window.discount;
    }
    if (next(window.last) == link::terminal) window.discount = 0;
    return window;
  }

  /// For a trajectory that has passed `check_trajectories`, before any of the agents' own.
  void add_demonstration(const Trajectory& trajectory, ReplayBuffer& buffer);
  void check_takes_demonstrations() const;

  /// Opens a transition for each of `rows`.
  void act(const Batch& batch, std::span<const int> rows, const Actions& actions,
           const StandIn& stand_in = {});
  /// Where to write the recurrent state of a row's open transition.
  std::span<float> open_memory(int row) { return open_memories_.row<float>(row); }
  /// Stores those that this step closes.
  void observe(const Batch& batch, ReplayBuffer& buffer, const StandIn& stand_in = {});
  /// Promotes what is still stored of the episode that the last `observe` ended in a row.
  void imitate_episode(int row, ReplayBuffer& buffer);
  Collector& collector() { return collector_; }

  /// Leaves only the demonstrations.
  void forget_experience();
  void scale_rewards(double factor);
  /// Clears a buffer, and adds every transition to it, oldest first.
  void fill(ReplayBuffer& buffer) const;

  void persist(const Archive& archive);

 private:
  enum Column : std::uint8_t {
    agent_column,
    observation_column,
    next_observation_column,
    action_column,
    memory_column,
    reward_column,
    next_column
  };

  /// One agent's way through an episode.
  struct Trail {
    int agent;
    std::vector<int> key{};      // of its latest observation; empty between episodes
    std::int64_t previous = -1;  // the serial number of the transition that led there
    int last_slot = link::none;  // that it has filled
  };

  const ObservationStore& store_of(int agent) const { return stores_[blocks_[agent]]; }
  ObservationStore& store_of(int agent) { return stores_[blocks_[agent]]; }
  double reward(int slot) const { return columns_[reward_column].row<double>(slot)[0]; }
  std::span<const int> key(int slot, int which) const {
    return columns_[observation_column + which].row<int>(slot).first(
        store_of(agent(slot)).key_size());
  }
  int slot_of(std::int64_t serial) const {
    return static_cast<int>(serial < demonstrations_
                                ? serial
                                : demonstrations_ + (serial - demonstrations_) % capacity_);
  }

  void begin(Trail& trail, Observation observation);
  void end(Trail& trail);
  /// Returns the slot, whose action and memory are still to be written.
  int extend(Trail& trail, double reward, bool terminates, std::optional<Observation> after,
             ReplayBuffer& buffer);
  void grow();
  /// Calls `visit(slot)` for each, oldest first.
  template <class Visit>
  void for_each_slot(const Visit& visit) const;
  bool index_episodes();
  void release(int slot);
  void announce(int slot, ReplayBuffer& buffer) const;
  void check_fits_memory(double bytes_each) const;
  void persist_trails(const Archive& archive);
  bool count_references();

  std::vector<int> blocks_;                 // by agent
  std::vector<ActionScale> action_scales_;  // by block
  std::vector<ObservationStore> stores_;
  int capacity_;
  int demonstrations_ = 0;
  std::int64_t written_ = 0;
  Columns columns_;
  std::vector<int> previous_;
  std::vector<std::uint8_t> imitated_;
  std::optional<EpisodeIndex> episodes_;
  Collector collector_;
  Tensor open_actions_;  // by row
  Tensor open_memories_;
  std::vector<Trail> trails_;
};

}  // namespace canter
