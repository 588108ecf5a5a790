#pragma once

#include <vector>

#include "canter/learn/optimizers.hpp"
#include "canter/learn/replay_minibatch.hpp"
#include "canter/policy/q_pass.hpp"

namespace canter {

/// Transitions from replay, after a forward pass of the Q-network. A loss reads them, and adds to
/// the gradients. Rewards and values are in units of a typical reward.
class QRows {
 public:
  using Minibatch = ReplayMinibatch;

  /// What lies up to n steps after each row: fewer where its episode ends sooner.
  struct Future {
    std::span<const TransitionStore::Window> returns;  ///< each one's `reward` and `discount`
    const Tensor& target;                              ///< the target network's values there
    const Tensor& online;  ///< the trained network's, or those again if they were not asked for
    const Tensor& masks;
  };

  QRows(const Optimizers& optimizers, int group, int thread);

  Index size() const { return now_.size(); }
  std::span<const Branch> branches() const { return online_.branches(); }

  std::span<float> q(Index row, const Branch& branch) { return branch.of(q_.row<float>(row)); }
  /// It starts at 0.
  std::span<float> gradient(Index row, const Branch& branch) {
    return branch.of(gradient_.row<float>(row));
  }
  std::span<const std::uint8_t> mask(Index row, const Branch& branch) const {
    return branch.of(now_.masks.row<std::uint8_t>(row));
  }
  /// The one that was taken, counted from 0.
  int action(Index row, const Branch& branch) const {
    return static_cast<int>(now_.actions.row<float>(row)[branch.column]);
  }
  bool is_demonstration(Index row) const {
    return minibatch_->imitates(origins_[row].draw, origins_[row].slot);
  }
  /// The replay buffer's correction for how often it draws the row.
  float importance(Index row) const { return minibatch_->weights[origins_[row].draw]; }

  /// Of a row in a mean over the minibatch, and in one over its demonstrations.
  float weight() const { return 1 / static_cast<float>(minibatch_->rows); }
  float demonstration_weight() const {
    return 1 / static_cast<float>(minibatch_->demonstration_rows);
  }

  /// It is valid until the next call.
  Future look_ahead(int n, bool with_online);
  /// For the replay buffer's priorities. A sequence's is the mean of its rows'.
  void add_error(Index row, float size) {
    minibatch_->errors[origins_[row].draw] += size / static_cast<float>(origins_[row].length);
  }

  // For Trainable. `backward` returns the extra loss.
  void forward(Minibatch& minibatch, Slice slice);
  double backward();

 private:
  struct Origin {
    int slot;
    int draw;
    int length;  // of its sequence
  };

  bool has_memory() const { return now_.memory.width() > 0; }
  void forward_sequences(std::span<const Minibatch::Sequence> sequences);
  void burn_in(QPass& pass);
  double add_extra_loss();

  const LearnerContext* context_;
  int group_;
  Minibatch* minibatch_ = nullptr;
  QPass online_;
  QPass online_later_;
  QPass target_;
  ReplayReader reader_;
  Samples now_;
  Samples later_;
  std::vector<Origin> origins_;
  std::vector<TransitionStore::Window> returns_;
  Tensor q_;
  Tensor gradient_;

  // With memory: whole sequences, each followed by what its rows look ahead to.
  Samples sequences_;
  Samples warm_up_;
  std::vector<int> slots_;   // of each of those rows
  std::vector<int> warmed_;  // the first row of each sequence that has a burn-in
  std::vector<int> places_;  // the row of each that is trained on
  std::vector<int> later_places_;
  Tensor all_online_, all_target_, later_online_, later_target_;
};

}  // namespace canter
