#pragma once

#include <optional>
#include <span>
#include <vector>

#include "canter/core/random.hpp"
#include "canter/core/schedule.hpp"
#include "canter/math/sum_tree.hpp"

namespace canter {

/// Chooses which stored transitions to train on. It knows them by their slots in a TransitionStore,
/// so a new rule needs no storage of its own, and keeps frames shared and n-step returns right.
class ReplayBuffer {
 public:
  struct Added {
    int slot;
    int agent;
    float reward;
    bool is_demonstration;
  };
  struct Draw {
    Rng& rng;
    std::int64_t steps;        ///< of the run, for a schedule
    std::span<int> slots;      ///< to fill
    std::span<float> weights;  ///< of each one's loss; they start at 1
  };

  virtual ~ReplayBuffer() = default;

  /// Slots come in order from 0, the demonstrations' first, and those are never used again. Once
  /// the store is full, a new transition takes the slot of the agent's oldest.
  virtual void add(const Added& transition) = 0;
  virtual void sample(const Draw& draw) = 0;
  /// With the size of each one's TD error.
  virtual void update_priorities(std::span<const int> /*slots*/,
                                 std::span<const float> /*errors*/) {}

  /// One of the agents' own transitions now counts as a demonstration, until its slot is taken.
  virtual void promote(int /*slot*/) {}

  /// Forgets every slot. When a file is loaded, the stored transitions are then added again,
  /// oldest first.
  virtual void clear() = 0;
  /// What adding them again does not bring back, such as priorities.
  virtual void persist(const Archive& /*archive*/) {}
};

/// Every transition alike or, with `demo_share`, that share of each batch from the demonstrations.
class UniformReplay final : public ReplayBuffer {
 public:
  explicit UniformReplay(std::optional<float> demo_share = std::nullopt)
      : demo_share_(demo_share) {}

  void add(const Added& transition) override;

  void promote(int slot) override { promoted_.set(slot, 1); }

  void sample(const Draw& draw) override;

  void clear() override { *this = UniformReplay(demo_share_); }

 private:
  std::optional<float> demo_share_;
  int size_ = 0;
  int demonstrations_ = 0;
  SumTree promoted_;  // a 1 for each
};

/// Proportional prioritised replay (Schaul et al. 2016), one draw from each equal share of the
/// mass:
///   P(i) ~ (|error_i| + epsilon)^alpha,   w_i = P(i)^-beta, over the batch's largest.
/// A new transition has the highest priority so far.
class PrioritizedReplay final : public ReplayBuffer {
 public:
  struct Options {
    double alpha = 0.6;
    Schedule beta = 0.4;
    double epsilon = 1e-3;
    double demo_epsilon = 1;  ///< in its place, for a demonstration (Hester et al. 2018)
  };

  explicit PrioritizedReplay(const Options& options) : options_(options) {}

  const SumTree& priorities() const { return tree_; }
  /// As for errors whose unit changes as a run goes on. The priorities so far stand.
  void set_options(const Options& options) { options_ = options; }

  void add(const Added& transition) override;

  void promote(int slot) override { is_demonstration_[slot] = true; }

  void sample(const Draw& draw) override;

  void update_priorities(std::span<const int> slots, std::span<const float> errors) override;

  void clear() override { *this = PrioritizedReplay(options_); }

  void persist(const Archive& archive) override;

 private:
  Options options_;
  SumTree tree_;
  double highest_ = 1;
  int size_ = 0;
  std::vector<bool> is_demonstration_;
};

}  // namespace canter
