#pragma once

#include <vector>

#include "canter/math/returns.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/observation_store.hpp"
#include "canter/replay/replay_buffer.hpp"
#include "canter/replay/reward_filter.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Raw transitions of any number of environments and agents, with Discrete actions. Demonstrations
/// take the first slots for good, and the latest `capacity` of the agents' own go round a ring
/// after them. Each links to the same agent's next in its episode, which is what n-step returns
/// follow.
class TransitionStore {
 public:
  /// Up to n transitions from one on:  reward = sum_k gamma^k r_k.
  struct Window {
    float reward;
    float discount;  ///< of the value after the last; 0 if that terminated
    int last;
  };

  /// Refuses a capacity that the machine's memory cannot hold.
  TransitionStore(const EnvSpec& spec, int capacity);

  /// The slots in use, which are those from 0.
  int size() const { return static_cast<int>(rewards_.size()); }
  int demonstrations() const { return demonstrations_; }
  Index bytes() const;

  int agent(int slot) const { return entries_.row<int>(slot)[agent_column]; }
  /// Counted from 0, whatever the space's start.
  int action(int slot) const { return entries_.row<int>(slot)[action_column]; }
  void read(int slot, ObservationWriter out) const {
    store_of(agent(slot)).read(key(slot, 0), out);
  }
  /// The observation that it led to. One that terminated gives its own again.
  void read_next(int slot, ObservationWriter out) const {
    store_of(agent(slot)).read(key(slot, 1), out);
  }

  /// It is shorter at an episode's end, and at the newest transition.
  Window window(int slot, int n, float gamma, const RewardFilter& filter = {}) const {
    Window window{.reward = filter(rewards_[slot]), .discount = gamma, .last = slot};
    for (; n > 1 && next(window.last) >= 0; --n, window.discount *= gamma) {
      window.last = next(window.last);
      window.reward += window.discount * filter(rewards_[window.last]);
    }
    if (next(window.last) == link::terminal) window.discount = 0;
    return window;
  }

  /// For a trajectory that has passed `check_trajectories`, before any of the agents' own.
  void add_demonstration(const Trajectory& trajectory, ReplayBuffer& buffer);

  /// Opens a transition for each of `rows`.
  void act(const Batch& batch, std::span<const int> rows, const Actions& actions);
  /// Stores those that this step closes, and returns what they earned.
  std::span<const Earning> observe(const Batch& batch, ReplayBuffer& buffer);
  bool is_open(int row) { return collector_.slots()[row] != Collector::closed; }

  /// Leaves only the demonstrations.
  void forget_experience();
  /// Clears a buffer, and adds every transition to it, oldest first.
  void fill(ReplayBuffer& buffer) const;

  void persist(const Archive& archive);

 private:
  // An entry's columns. Its two keys follow.
  static constexpr int agent_column = 0, action_column = 1, next_column = 2, key_column = 3;

  /// One agent's way through an episode.
  struct Trail {
    int agent;
    std::vector<int> key{};      // of its latest observation; empty between episodes
    std::int64_t previous = -1;  // the serial number of the transition that led there
  };

  const ObservationStore& store_of(int agent) const { return stores_[blocks_[agent]]; }
  ObservationStore& store_of(int agent) { return stores_[blocks_[agent]]; }
  int next(int slot) const { return entries_.row<int>(slot)[next_column]; }
  std::span<const int> key(int slot, int which) const {
    const Index size = store_of(agent(slot)).key_size();
    return entries_.row<int>(slot).subspan(key_column + which * size, size);
  }
  int slot_of(std::int64_t serial) const {
    return static_cast<int>(serial < demonstrations_
                                ? serial
                                : demonstrations_ + (serial - demonstrations_) % capacity_);
  }

  void begin(Trail& trail, Observation observation);
  void end(Trail& trail);
  /// With no `after`, it terminated.
  void extend(Trail& trail, int action, double reward, std::optional<Observation> after,
              ReplayBuffer& buffer);
  void release(int slot);
  void announce(int slot, ReplayBuffer& buffer) const;
  void check_fits_memory(double bytes_each) const;
  void persist_trails(const Archive& archive);
  bool count_references();

  std::vector<Space> action_spaces_;  // by agent
  std::vector<int> blocks_;           // likewise
  std::vector<ObservationStore> stores_;
  int capacity_;
  int demonstrations_ = 0;
  std::int64_t written_ = 0;
  Tensor entries_;
  std::vector<double> rewards_;
  Collector collector_;  // whose slot for a row is its action
  std::vector<Trail> trails_;
};

}  // namespace canter
