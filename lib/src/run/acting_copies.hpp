#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "canter/learn/learner.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

/// Hands a learner's weights from its thread to one that acts, and neither ever waits. It is a
/// triple buffer: each side owns a copy of the policy, and trades it for the one between them.
class ActingCopies {
 public:
  struct Copy {
    NeuralPolicy& policy() const { return *owner->as_neural(); }

    std::unique_ptr<Policy> owner;
    Exploration exploration;
    std::int64_t updates = 0;  ///< that its weights have had
  };

  explicit ActingCopies(Learner& learner);

  /// On the learner's thread.
  void publish(Learner& learner) {
    refresh(copies_[written_], learner);
    written_ = between_.exchange(written_ | is_new) & ~is_new;
  }

  /// On the other.
  const Copy& newest() {
    if ((between_ & is_new) != 0) read_ = between_.exchange(read_) & ~is_new;
    return copies_[read_];
  }

 private:
  static constexpr unsigned is_new = 4;

  static void refresh(Copy& copy, Learner& learner);

  std::array<Copy, 3> copies_;
  unsigned written_ = 0;
  unsigned read_ = 1;
  std::atomic<unsigned> between_ = 2;
};

}  // namespace canter
