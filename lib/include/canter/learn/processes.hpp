#pragma once

#include <memory>
#include <string>

#include "canter/learn/context.hpp"

namespace canter {

/// A learner's part in a job of several processes. They meet once for each rollout, here, and once
/// for each gradient step, in Optimizers. Alone, it passes everything through.
class Processes {
 public:
  /// Refuses processes whose `settings` differ. One that `has_own_state` keeps its generator and
  /// its normalisers.
  void join(LearnerContext& context, const std::shared_ptr<Communicator>& ranks,
            const std::string& settings, bool has_own_state);

  /// That a batch stands for, over all the processes. They do not ask each other, so each of their
  /// environments counts, even one that spent this step on restarting.
  std::int64_t steps_of(const Batch& batch) const { return n_envs_ > 0 ? n_envs_ : batch.steps(); }

  /// Pools the normalisers, the rewards' statistics and any wish to stop, and sums a count.
  std::int64_t meet(LearnerContext& context, std::int64_t count);

  /// A wish takes effect at the next meeting.
  bool agree_to_stop(bool wanted) {
    wants_to_stop_ = wanted;
    return n_envs_ > 0 ? std::exchange(must_stop_, false) : wanted;
  }

  /// Gives every process rank 0's policy, but for the normalisers, which are pooled.
  static void share_policy(Communicator& ranks, Policy& policy);

 private:
  std::int64_t n_envs_ = 0;  // of all, once it has joined
  bool wants_to_stop_ = false;
  bool must_stop_ = false;
};

}  // namespace canter
