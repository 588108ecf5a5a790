#pragma once

#include <optional>

#include "canter/math/distributions.hpp"
#include "canter/math/q_losses.hpp"
#include "canter/policy/group_networks.hpp"

namespace canter {

/// One thread's passes through one group's networks. Those are an "actor" and a "critic", or one
/// "actor_critic" with both heads; and for ranges a "log_std", which has no inputs, so that it is a
/// bare bias that is trained and saved like the others.
class ActorCriticPass {
 public:
  ActorCriticPass(const GroupNetworks& group, int thread);

  /// Whether to predict each decision's value as it is made: the value is free then, or its memory
  /// is due, or a whole rollout of images would be too much at once. Otherwise later is faster.
  bool values_each_step() const;

  const MixedDistribution& distribution(const Samples& samples, Slice slice);

  /// Fills the slice's actions and their log-probabilities.
  void act(Samples& samples, Slice slice, Rng& rng);

  /// Fills the actions with the likeliest, which needs no softmax.
  void act_greedily(Samples& samples);

  /// Fills the log-probabilities of the actions that the slice holds.
  void evaluate_actions(Samples& samples, Slice slice);

  /// Fills the slice's values. Just `after_actor` on that slice, a shared torso has them already.
  void predict_values(Samples& samples, Slice slice, bool after_actor = false);

  /// Writes the memory that followed a row of the last slice.
  void remember(Index row, std::span<float> memory, bool with_critic = true) const;

  /// Runs every network, for `backward`.
  const Distribution& forward(const Samples& samples);
  const Distribution& forward_actor(const Samples& samples);

  /// The logits and then the means.
  MatrixView outputs() { return actor_.tape().head(0); }
  MatrixView output_gradients() { return actor_.tape().gradient(0); }
  VectorView values() { return column(critic_ ? critic_->tape().head(0) : actor_.tape().head(1)); }
  VectorView value_gradients() {
    return column(critic_ ? critic_->tape().gradient(0) : actor_.tape().gradient(1));
  }

  /// Sets `output_gradients()` from the gradients of each row's log-probability and entropy.
  void backward_distribution(const Samples& samples, VectorIn log_prob_gradients,
                             float entropy_gradient);

  /// Follows that.
  void backward();
  void backward_actor();

 private:
  static VectorView column(MatrixView head) { return {head.data(), head.size()}; }
  [[noreturn]] static void fail_diverged();
  static VectorView none() { return {nullptr, 0}; }

  void write_log_probs(Samples& samples, Slice slice) const;

  const MixedDistribution& from_outputs(const Samples& samples, Slice slice);

  const ActionLayout* action_;
  Pass actor_;
  std::optional<Pass> critic_;
  std::optional<Pass> log_std_;
  MixedDistribution policy_;
};

}  // namespace canter
