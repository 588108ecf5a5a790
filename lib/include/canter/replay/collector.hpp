#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "canter/env/batch.hpp"

namespace canter {

enum class Ending : std::uint8_t { acts_again, terminated, truncated };

/// A transition that has just closed. Its next observation is in the batch: the row's current one
/// if it acts again, and otherwise its final one.
struct Transition {
  int row;
  int slot;      ///< where its owner stored the observation and the action
  float reward;  ///< all that the agent earned since that action
  Ending ending;
};

/// What a transition earned, before that is rounded to float32.
struct Earning {
  int row;
  double reward;
  Ending ending;
};

/// Turns rows into transitions. One opens when an agent acts, gathers rewards, and closes when that
/// agent must next act or its episode ends. That one rule covers turns, deaths and late arrivals.
class Collector {
 public:
  static constexpr int closed = -1;

  explicit Collector(int rows) : slots_(rows, closed), rewards_(rows) { earnings_.reserve(rows); }

  void open(int row, int slot) {
    slots_[row] = slot;
    rewards_[row] = 0;
  }

  bool is_open(int row) const { return slots_[row] != closed; }
  /// Whether `collect` would close the row's transition in this step.
  bool closes(const Batch& batch, int row) const {
    return is_open(row) && (batch.ended(row) || (batch.must_act(row) && !batch.is_first(row)));
  }
  /// Adds to what the row's open transition has earned.
  void add_reward(int row, double reward) { rewards_[row] += reward; }

  /// Calls `close(Transition)` for each transition that this step closes. A batch with a reward or
  /// a final observation that is not finite is refused before anything changes.
  template <class Close>
  void collect(const Batch& batch, Close close) {
    for (int row = 0; row < batch.rows(); ++row) {
      if (is_open(row)) batch.check_outcome(row);
    }
    earnings_.clear();
    for (int row = 0; row < batch.rows(); ++row) {
      if (slots_[row] == closed) continue;
      rewards_[row] += batch.exact_reward(row);
      if (closes(batch, row)) {
        const Ending ending = batch.terminated(row)  ? Ending::terminated
                              : batch.truncated(row) ? Ending::truncated
                                                     : Ending::acts_again;
        earnings_.push_back({.row = row, .reward = rewards_[row], .ending = ending});
        close(Transition{.row = row,
                         .slot = std::exchange(slots_[row], closed),
                         .reward = static_cast<float>(rewards_[row]),
                         .ending = ending});
      } else if (batch.is_first(row) || !batch.is_live(row)) {
        slots_[row] = closed;  // its episode was given up, so it leads nowhere
      }
    }
  }

  /// Of the transitions that the last `collect` has closed so far.
  std::span<const Earning> earnings() const { return earnings_; }
  double exact_reward(const Transition& closing) const { return rewards_[closing.row]; }

  /// Each row's open slot, or `closed`. An owner that moves its entries updates these.
  std::span<int> slots() { return slots_; }

  void persist(const Archive& archive);

 private:
  std::vector<int> slots_;
  std::vector<double> rewards_;
  std::vector<Earning> earnings_;
};

}  // namespace canter
