#pragma once

#include <optional>

#include "canter/math/distributions.hpp"
#include "canter/policy/group_networks.hpp"

namespace canter {

/// One thread's passes through one group's networks. Those are an "actor" and a "critic", or one
/// "actor_critic" with both heads; and for a Box a "log_std", which has no inputs, so that it is a
/// bare bias that is trained and saved like the others.
class ActorCriticPass {
 public:
  ActorCriticPass(const GroupNetworks& group, int thread)
      : actor_(*group.networks[0], thread), categorical_(group.action.counts()) {
    if (Network* critic = group.find("critic")) {
      critic_.emplace(*critic, thread, actor_.network().spec().memory_size());
    }
    if (Network* log_std = group.find("log_std")) log_std_.emplace(*log_std, thread);
  }

  /// Whether to appraise each decision as it is made: the value is free then, or its memory is due,
  /// or a whole rollout of images would be too much at once. Otherwise that is faster afterwards.
  bool appraises_at_once() const { return !critic_ || !critic_->network().spec().is_dense(); }

  /// Fills the slice's actions and their log-probabilities. With no generator it takes the mode.
  void decide(Samples& samples, Slice slice, Rng* rng) {
    const Distribution& policy = infer_policy(samples, slice);
    MatrixView actions = samples.actions.matrix(slice.first, slice.rows);
    rng != nullptr ? policy.sample(*rng, actions) : policy.mode(actions);
    score(policy, samples, slice);
  }

  /// Fills the log-probabilities of the actions that the slice holds.
  void review(Samples& samples, Slice slice) {
    score(infer_policy(samples, slice), samples, slice);
  }

  /// The logits or the means.
  MatrixView outputs(const Samples& samples) {
    actor_.infer(samples, {.first = 0, .rows = samples.size()});
    return actor_.tape().head(0);
  }

  /// Fills the slice's values.
  void appraise(Samples& samples, Slice slice) {
    if (!critic_) actor_.infer(samples, slice);
    appraise_decided(samples, slice);
  }

  /// The same, just after `decide` or `review` of that slice.
  void appraise_decided(Samples& samples, Slice slice) {
    if (critic_) critic_->infer(samples, slice);
    samples.values.vector().segment(slice.first, slice.rows) = values();
  }

  /// Writes the memory that followed a row of the last slice. The critic's is there if it
  /// appraised.
  void remember(Index row, std::span<float> memory, bool appraised = true) const {
    actor_.remember(row, memory);
    if (critic_ && appraised) critic_->remember(row, memory);
  }

  /// Runs every network, for `backward`.
  const Distribution& forward(const Samples& samples) {
    actor_.forward(samples);
    if (critic_) critic_->forward(samples);
    if (log_std_) log_std_->forward(samples);
    return distribution(samples, {.first = 0, .rows = samples.size()});
  }

  VectorView values() { return column(critic_ ? critic_->tape().head(0) : actor_.tape().head(1)); }
  VectorView value_gradients() {
    return column(critic_ ? critic_->tape().gradient(0) : actor_.tape().gradient(1));
  }

  /// From `value_gradients()`, and the gradients of each row's log-probability and entropy.
  void backward(const Samples& samples, VectorIn log_prob_gradients, float entropy_gradient) {
    if (critic_) critic_->backward();
    if (log_std_) {
      gaussian_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                         actor_.tape().gradient(0), column(log_std_->tape().gradient(0)));
      log_std_->backward();
    } else {
      categorical_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                            actor_.tape().gradient(0));
    }
    actor_.backward();
  }

 private:
  static VectorView column(MatrixView head) { return {head.data(), head.size()}; }

  static void score(const Distribution& policy, Samples& samples, Slice slice) {
    policy.log_probs(samples.actions.matrix(slice.first, slice.rows),
                     samples.log_probs.vector().segment(slice.first, slice.rows));
    if (!all_finite(samples.log_probs.values<float>().subspan(slice.first, slice.rows))) {
      fail<NumericError>("the actor's output holds a NaN or an infinity, so training has diverged");
    }
  }

  const Distribution& infer_policy(const Samples& samples, Slice slice) {
    actor_.infer(samples, slice);
    if (log_std_) log_std_->infer(samples, slice);
    return distribution(samples, slice);
  }

  const Distribution& distribution(const Samples& samples, Slice slice) {
    if (log_std_) {
      gaussian_.set(actor_.tape().head(0), column(log_std_->tape().head(0)));
      return gaussian_;
    }
    const Index width = samples.masks.width();
    categorical_.set(actor_.tape().head(0), samples.masks.values<std::uint8_t>().subspan(
                                                slice.first * width, slice.rows * width));
    return categorical_;
  }

  Pass actor_;
  std::optional<Pass> critic_;
  std::optional<Pass> log_std_;
  Categorical categorical_;
  Gaussian gaussian_;
};

}  // namespace canter
