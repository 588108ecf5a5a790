#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "canter/core/random.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"
#include "canter/env/row_memory.hpp"

namespace canter {

/// A request for actions.
struct Decisions {
  const Batch& batch;
  std::span<const int> rows;  ///< those of the batch to decide; each must act
  Rng& rng;                   ///< the caller's, so that playing a policy never changes it
  bool deterministic = false;
  /// Where a policy may keep its memory of these rows, so that it can play in several batches at
  /// once, and be resumed in the middle of a game. If null, it keeps its own.
  RowMemory* memory = nullptr;
};

/// Anything that can play: a network, a script, a person.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Sets the action of each row asked for. A policy with memory keeps it per row, and clears it
  /// where `batch.is_first(row)`.
  virtual void act(const Decisions& decisions, Actions& actions) = 0;

  /// A copy that later training does not change.
  virtual std::unique_ptr<Policy> clone() const { fail("this policy cannot be cloned"); }

  /// What `load_policy` needs to rebuild a built-in policy. It is saved beside the state.
  virtual Json describe() const { return Json::object(); }
  virtual void persist(const Archive& /*archive*/) {}
};

/// Replaces `rows` with those of `batch` that must act.
inline std::span<const int> acting_rows(const Batch& batch, std::vector<int>& rows) {
  rows.clear();
  for (int row = 0; row < batch.rows(); ++row) {
    if (batch.must_act(row)) rows.push_back(row);
  }
  return rows;
}

/// Uniform over the legal actions, and standard normal where a Box is open.
class RandomPolicy final : public Policy {
 public:
  void act(const Decisions& decisions, Actions& actions) override {
    const Batch& batch = decisions.batch;
    for (const int row : decisions.rows) {
      batch.check(row);
      const Space& space = batch.spec().agents[batch.layout()[row].agent].action;
      if (space.is_discrete()) {
        choose(space, batch.observation(row).mask(), decisions.rng, actions.at<int>(row));
      } else {
        for (Index i = 0; i < space.size(); ++i)
          actions.set_number(row, i, draw(space, i, decisions.rng));
      }
    }
  }

 private:
  static void choose(const Space& space, std::span<const std::uint8_t> mask, Rng& rng,
                     std::span<int> action) {
    for (Index i = 0, offset = 0; i < space.size(); offset += space.counts()[i++]) {
      int choice = 0;
      do {
        choice = rng.below(space.counts()[i]);
      } while (!mask.empty() && mask[offset + choice] == 0);
      action[i] = space.starts()[i] + choice;
    }
  }

  static double draw(const Space& space, Index i, Rng& rng) {
    const double low = space.exact_low(i);
    const double high = space.exact_high(i);
    const double edge = space.is_whole() ? 0.5 : 0;  // so that the ends are as likely as the rest
    const double value = is_finite(space.low(i)) && is_finite(space.high(i))
                             ? rng.uniform(low - edge, high + edge)
                             : rng.normal();
    return nearest_in(space, i, value);
  }
};

}  // namespace canter
