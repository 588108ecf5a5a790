#pragma once

#include <vector>

#include "canter/learn/optimizers.hpp"
#include "canter/policy/actor_critic_pass.hpp"
#include "canter/replay/rollout.hpp"

namespace canter {

/// A share of each group's rollout.
struct RolloutMinibatch {
  /// The first place from `row` on where a group's share can be cut without cutting a sequence.
  Index boundary(int group, Index row) const;

  std::span<Rollout> rollouts;
  std::vector<Slice> slices{};  ///< of each group's ready entries
  Index rows = 0;
  bool lacks_values = false;  ///< and so advantages, until its forward pass
  Augmentation augmentation{};
};

/// Decisions from a rollout, after a forward pass of the actor and the critic. A loss reads them,
/// and sets the gradients that it has. Values and returns are in units of about a return's size.
class ActorCriticRows {
 public:
  using Minibatch = RolloutMinibatch;

  ActorCriticRows(const Optimizers& optimizers, int group, int thread);

  /// Of each row in the loss, which is a mean over decisions and a sum over agents that move at
  /// once.
  float weight() const { return weight_; }

  VectorView log_probs() { return log_probs_.vector(); }
  VectorView values() { return pass_.values(); }
  /// Summed over the rows.
  double entropy() const { return entropy_; }

  // As they were when the rollout was played.
  ConstVectorView old_log_probs() const { return samples_.log_probs.vector(); }
  ConstVectorView old_values() const { return samples_.values.vector(); }
  ConstVectorView advantages() const { return samples_.advantages.vector(); }
  ConstVectorView returns() const { return samples_.returns.vector(); }

  // They start at 0.
  VectorView log_prob_gradients() { return log_prob_gradients_.vector(); }
  VectorView value_gradients() { return pass_.value_gradients(); }
  /// Of each row's entropy.
  void set_entropy_gradient(float gradient) { entropy_gradient_ = gradient; }

  // For Trainable. `backward` returns the extra loss.
  void forward(Minibatch& minibatch, Slice slice);
  double backward();

 private:
  void augment(const Augmentation& how, std::span<const int> slots);

  const LearnerContext* context_;
  int group_;
  Samples samples_;
  ImageShifter shifter_;
  RandomSymmetry symmetry_;
  ActorCriticPass pass_;
  Tensor log_probs_;
  Tensor log_prob_gradients_;
  double entropy_ = 0;
  float entropy_gradient_ = 0;
  float weight_ = 0;
};

}  // namespace canter
