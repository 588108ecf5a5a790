#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "canter/core/random.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"
#include "canter/env/row_memory.hpp"

namespace canter {

class ActorCritic;
class NeuralPolicy;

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
  virtual Json describe() const;
  virtual void persist(const Archive& /*archive*/) {}

  /// Null unless it is one. They stand for dynamic_cast, which a host may have turned off.
  virtual const NeuralPolicy* as_neural() const { return nullptr; }
  NeuralPolicy* as_neural() { return const_cast<NeuralPolicy*>(std::as_const(*this).as_neural()); }
  virtual ActorCritic* as_actor_critic() { return nullptr; }
};

/// Replaces `rows` with those of `batch` that must act.
std::span<const int> acting_rows(const Batch& batch, std::vector<int>& rows);

/// Uniform over the legal actions, and standard normal where a Box is open.
class RandomPolicy final : public Policy {
 public:
  void act(const Decisions& decisions, Actions& actions) override;

 private:
  static double choose(const ActionLayout::Part& part, std::span<const std::uint8_t> mask,
                       Rng& rng);

  static double draw(const ActionLayout::Part& part, Rng& rng);
};

}  // namespace canter
