#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "canter/math/returns.hpp"
#include "canter/replay/reward_filter.hpp"
#include "canter/replay/samples.hpp"

namespace canter {

/// The decisions that one group of agents made since the last update, in the order they were made.
/// Each entry links to the same agent's next, so any number of trajectories interleave. An entry
/// with no link is not trained on: the one before it bootstraps from its value.
class Rollout {
 public:
  explicit Rollout(const Samples::Form& form) : samples(form) {}

  Samples samples;

  int size() const { return samples.size(); }

  void reserve(Index entries);

  /// Adds unlinked entries, and returns the first.
  int append(Index count) {
    const int first = size();
    if (count > std::numeric_limits<int>::max() - first) fail("a rollout is too long to index");
    samples.resize(first + count);
    next_.resize(first + count, link::none);
    rewards_.resize(first + count);
    if (is_off_policy()) ratios_.resize(first + count, 1);
    return first;
  }

  void set_reward(int slot, double reward) { rewards_[slot] = reward; }
  void scale_rewards(double factor);
  /// For entries that another policy played: make room first, and then set each one's pi / mu.
  void make_off_policy() { ratios_.resize(size(), 1); }
  void set_ratio(int slot, float ratio) { ratios_[slot] = ratio; }
  bool is_off_policy() const { return !ratios_.empty(); }
  /// `next` is a later slot, or link::terminal.
  void set_next(int slot, int next) { next_[slot] = next; }

  int next(int slot) const { return next_[slot]; }

  /// Holds an entry back from this update, for the next rollout to finish.
  void hold(int slot) { kept_.push_back(slot); }

  /// Decides which entries are ready to train on. With `whole_episodes`, all that leads up to a
  /// held entry is held too.
  void cut(bool whole_episodes);

  /// The entries to train on, after `cut`.
  std::span<int> ready() { return ready_; }

  /// Orders the ready entries as sequences of one agent's decisions, and marks where each starts.
  void order_sequences(int longest);

  /// Shuffles the ready entries, or with memory their sequences.
  void shuffle(Rng& rng);

  /// Fills the advantages and the returns from the values.
  void estimate(float gamma, float lambda, const RewardFilter& filter);

  /// Drops all but the held entries. `moved` then gives their new slots.
  void carry_over();
  int moved(int slot) const { return moved_[slot]; }

  void persist(const Archive& archive);

 private:
  static constexpr int dropped = -1;

  std::vector<int> next_;
  std::vector<double> rewards_;
  std::vector<float> ratios_;  // empty while all are on the policy
  std::vector<int> ready_;
  std::vector<int> kept_;
  std::vector<int> moved_;
  std::vector<int> order_;
  std::vector<std::size_t> firsts_;  // of the sequences, among the ready
};

}  // namespace canter
