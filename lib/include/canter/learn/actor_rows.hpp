#pragma once

#include <optional>

#include "canter/learn/optimizers.hpp"
#include "canter/learn/replay_minibatch.hpp"
#include "canter/policy/actor_pass.hpp"
#include "canter/policy/critic_passes.hpp"

namespace canter {

/// Observations from replay, after a forward pass of a QActorCritic's actor. A loss chooses its
/// actions, asks for their `values`, and sets the gradients. Those pass through the critics, and
/// leave theirs alone. Values are in units of a typical reward.
class ActorRows {
 public:
  using Minibatch = ReplayMinibatch;

  ActorRows(const Optimizers& optimizers, int group, int thread);

  int group() const { return group_; }
  Index size() const { return samples_.size(); }
  /// Of each row in a mean over the minibatch.
  float weight() const { return 1 / static_cast<float>(minibatch_->rows); }
  Rng& rng() { return rng_; }
  ActorPass& actor() { return actor_; }
  /// The entropy of a uniform choice among the legal options, summed over the rows.
  double uniform_entropy() const;

  /// Q(s, a) for the actor's ranges, in expectation over its choices.
  ConstVectorView values(Pooling pooling);

  /// Of every row's value, and of every row's log-probability.
  void set_gradients(float of_value, float of_log_prob = 0) {
    value_gradients_.vector(size()) = of_value;
    log_prob_gradient_ = of_log_prob;
  }
  void set_temperature_gradient(double gradient) { temperature_gradient_ = gradient; }
  /// The sum, over the rows that are demonstrations, of the ranges' mean (tanh mu - a)^2 and each
  /// choice's -log pi(a | s). Its mean over them joins the gradient, times `coef`.
  double clone(float coef);
  /// The sum of coef * mu^2, whose mean over the rows joins the gradient.
  double penalize_preactivations(float coef) {
    preactivation_weight_ = coef * weight();
    return coef * actor_.preactivations().square().sum();
  }

  // For Trainable. `backward` returns the extra loss.
  void forward(Minibatch& minibatch, Slice slice);
  double backward();

 private:
  MatrixView output_gradients();
  double add_extra_loss();

  const LearnerContext* context_;
  int group_;
  const Minibatch* minibatch_ = nullptr;
  std::span<const Minibatch::Sequence> drawn_;
  ReplayReader reader_;
  Samples samples_;
  ActorPass actor_;
  CriticPasses critics_;
  std::optional<Pass> temperature_;
  Rng rng_;

  Scratch option_values_, values_;
  Scratch value_gradients_, option_gradients_, range_gradients_, output_gradients_;
  bool has_output_gradients_ = false;
  float log_prob_gradient_ = 0;
  float preactivation_weight_ = 0;
  double temperature_gradient_ = 0;
};

}  // namespace canter
