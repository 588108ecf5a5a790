#pragma once

#include <vector>

#include "canter/learn/optimizers.hpp"
#include "canter/learn/replay_minibatch.hpp"
#include "canter/policy/actor_pass.hpp"
#include "canter/policy/critic_passes.hpp"

namespace canter {

/// Transitions from replay, after a forward pass of a QActorCritic's critics. A loss makes their
/// targets, and calls `regress`. Rewards and values are in units of a typical reward.
class CriticRows {
 public:
  using Minibatch = ReplayMinibatch;

  /// Sums over the rows.
  struct Loss {
    double loss = 0;       ///< of all the critics together
    double q = 0;          ///< of the actions that were taken
    double magnitude = 0;  ///< |Q|
  };

  /// The optimisers' targets are the critics' and, if the actor has one, the actor's.
  CriticRows(const Optimizers& optimizers, int group, int thread);

  int group() const { return group_; }
  Index size() const { return now_.size(); }
  Rng& rng() { return rng_; }

  /// Of the steps to s', which are `n_steps` unless the episode ends sooner.
  ConstVectorView rewards() const { return {rewards_.data(), size()}; }
  /// Of the value there; 0 after a termination.
  ConstVectorView discounts() const { return {discounts_.data(), size()}; }
  /// The sum of the discounts of the states between s and s'; 0 for a return of one step.
  ConstVectorView inner_discounts() const { return {inner_discounts_.data(), size()}; }

  /// Runs the actor at s', where `choose(pass)` then sets its ranges. For a central critic it does
  /// so for the other agents too.
  template <class Choose>
  ActorPass& act_next(const Choose& choose) {
    for (Others& others : others_) {
      if (others.samples.size() == 0) continue;
      others.actor.infer(others.samples);
      choose(others.actor);
      write_next_actions(others);
    }
    next_actor_.infer(later_);
    choose(next_actor_);
    return next_actor_;
  }

  /// The lowest of the target critics' atoms at (s', a'), in expectation over the choices in a'. A
  /// row has one or, with quantiles, all but `dropped` for each critic.
  MatrixView lowest_targets(int dropped);

  /// Sets each critic's gradient toward these atoms, by (Q - y)^2 / 2 or by `quantile_huber_loss`,
  /// and the priorities. With several choices in an action, each is a branch with the same target.
  Loss regress(MatrixIn targets);

  // For Trainable.
  void forward(Minibatch& minibatch, Slice slice);
  void backward() { critics_.backward(); }

 private:
  /// The agents of one group who act at s' beside the rows' own.
  struct Others {
    ActorPass actor;
    Samples samples;
    std::vector<std::span<float>> parts{};  // of the critics' input, for each one's action
  };

  void gather_others(int row, int slot);
  void write_next_actions(Others& others);

  const NeuralPolicy* policy_;
  int group_;
  Minibatch* minibatch_ = nullptr;
  std::span<const Minibatch::Sequence> drawn_;
  ReplayReader reader_;
  Samples now_;
  Samples later_;
  CriticPasses critics_;
  CriticPasses targets_;
  ActorPass next_actor_;
  std::vector<Others> others_;  // by group
  std::vector<Index> taken_;    // the options of one row's action
  Scratch rewards_, discounts_, inner_discounts_, pooled_, atoms_;
  Rng rng_;
};

}  // namespace canter
