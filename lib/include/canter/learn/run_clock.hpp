#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

#include "canter/core/communicator.hpp"
#include "canter/env/batch.hpp"

namespace canter {

/// How far a run has got: its count of environment steps, and the batch that it last saw. They are
/// the learner's, since environments may serve one run after another.
class RunClock {
 public:
  std::int64_t steps() const { return steps_; }
  void advance(std::int64_t steps) { steps_ += steps; }

  /// Counts the step that a batch holds, over all the processes, unless it has already.
  void count(const Batch& batch, Communicator* ranks) {
    if (is_at(batch)) return;
    steps_ += ranks == nullptr ? batch.steps() : std::llround(sum_over(ranks, batch.steps()));
    stand_at(batch);
  }

  void stand_at(const Batch& batch) {
    if (!knows(batch)) origin_ = batch.origin();
    serial_ = batch.serial();
  }
  void forget_batch() { origin_.reset(); }

  /// Whether it is the batch that was last seen, at any step; and at that very step.
  bool knows(const Batch& batch) const { return origin_ == batch.origin(); }
  bool is_at(const Batch& batch) const { return knows(batch) && serial_ == batch.serial(); }

  void restart() { steps_ = surplus = 0; }
  void persist(const Archive& archive);

  /// Environments step together, so `train` can overshoot. The excess counts toward its next call.
  std::int64_t surplus = 0;
  /// With the steps, these name a moment that is the same on every rank: a number that is drawn
  /// when they join, and the calls of `train` that have ended.
  std::uint64_t job = 0;
  int calls = 0;

 private:
  std::int64_t steps_ = 0;
  Batch::Origin origin_;
  std::int64_t serial_ = 0;
};

}  // namespace canter
