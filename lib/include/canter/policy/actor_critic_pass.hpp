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
  ActorCriticPass(const GroupNetworks& group, int thread)
      : action_(&group.action),
        actor_(*group.networks[0], thread),
        policy_(group.action.counts(), group.action.n_ranges()) {
    if (Network* critic = group.find("critic"))
      critic_.emplace(*critic, thread, actor_.network().spec().memory_size(),
                      actor_.network().frozen_width());
    if (Network* log_std = group.find("log_std")) log_std_.emplace(*log_std, thread);
  }

  /// Whether to predict each decision's value as it is made: the value is free then, or its memory
  /// is due, or a whole rollout of images would be too much at once. Otherwise later is faster.
  bool values_each_step() const {
    if (!critic_) return true;
    const Network& critic = critic_->network();
    return critic.spec().memory_size() > 0 ||
           (!critic.spec().is_dense() && critic.piece_rows() == 0);
  }

  const MixedDistribution& distribution(const Samples& samples, Slice slice) {
    actor_.infer(samples, slice);
    if (log_std_) log_std_->infer(samples, slice);
    return from_outputs(samples, slice);
  }

  /// Fills the slice's actions and their log-probabilities.
  void act(Samples& samples, Slice slice, Rng& rng) {
    distribution(samples, slice).sample(rng, samples.actions.matrix(slice.first, slice.rows));
    write_log_probs(samples, slice);
  }

  /// Fills the actions with the likeliest, which needs no softmax.
  void act_greedily(Samples& samples) {
    actor_.infer(samples, samples.all());
    const MatrixView all = outputs();
    if (!all_finite(all.data(), all.size())) fail_diverged();
    MatrixView actions = samples.actions.matrix();
    const auto masks = samples.masks.values<std::uint8_t>();
    const Index width = samples.masks.width();
    for (const ActionLayout::Part& part : action_->parts()) {
      if (!part.is_choice()) actions.col(part.column) = all.col(part.output);
      for (Index row = 0; part.is_choice() && row < all.rows(); ++row) {
        actions(row, part.column) = static_cast<float>(best_action(
            {&all(row, part.output), static_cast<std::size_t>(part.count)},
            masks.empty() ? masks : masks.subspan(row * width + part.output, part.count)));
      }
    }
  }

  /// Fills the log-probabilities of the actions that the slice holds.
  void evaluate_actions(Samples& samples, Slice slice) {
    distribution(samples, slice);
    write_log_probs(samples, slice);
  }

  /// Fills the slice's values. Just `after_actor` on that slice, a shared torso has them already.
  void predict_values(Samples& samples, Slice slice, bool after_actor = false) {
    if (critic_ || !after_actor) (critic_ ? *critic_ : actor_).infer(samples, slice);
    samples.values.vector().segment(slice.first, slice.rows) = values();
  }

  /// Writes the memory that followed a row of the last slice.
  void remember(Index row, std::span<float> memory, bool with_critic = true) const {
    actor_.remember(row, memory);
    if (critic_ && with_critic) critic_->remember(row, memory);
  }

  /// Runs every network, for `backward`.
  const Distribution& forward(const Samples& samples) {
    if (critic_) critic_->forward(samples);
    return forward_actor(samples);
  }
  const Distribution& forward_actor(const Samples& samples) {
    actor_.forward(samples);
    if (log_std_) log_std_->forward(samples);
    if (!critic_) value_gradients() = 0;
    return from_outputs(samples, samples.all());
  }

  /// The logits and then the means.
  MatrixView outputs() { return actor_.tape().head(0); }
  MatrixView output_gradients() { return actor_.tape().gradient(0); }
  VectorView values() { return column(critic_ ? critic_->tape().head(0) : actor_.tape().head(1)); }
  VectorView value_gradients() {
    return column(critic_ ? critic_->tape().gradient(0) : actor_.tape().gradient(1));
  }

  /// Sets `output_gradients()` from the gradients of each row's log-probability and entropy.
  void backward_distribution(const Samples& samples, VectorIn log_prob_gradients,
                             float entropy_gradient) {
    policy_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                     output_gradients(), log_std_ ? column(log_std_->tape().gradient(0)) : none());
  }

  /// Follows that.
  void backward() {
    if (critic_) critic_->backward();
    backward_actor();
  }
  void backward_actor() {
    if (log_std_) log_std_->backward();
    actor_.backward();
  }

 private:
  static VectorView column(MatrixView head) { return {head.data(), head.size()}; }
  [[noreturn]] static void fail_diverged() {
    fail<NumericError>("the actor's output holds a NaN or an infinity, so training has diverged");
  }
  static VectorView none() { return {nullptr, 0}; }

  void write_log_probs(Samples& samples, Slice slice) const {
    policy_.log_probs(samples.actions.matrix(slice.first, slice.rows),
                      samples.log_probs.vector().segment(slice.first, slice.rows));
    if (!all_finite(samples.log_probs.values<float>().subspan(slice.first, slice.rows)))
      fail_diverged();
  }

  const MixedDistribution& from_outputs(const Samples& samples, Slice slice) {
    const Index width = samples.masks.width();
    policy_.set(
        outputs(),
        samples.masks.values<std::uint8_t>().subspan(slice.first * width, slice.rows * width),
        log_std_ ? column(log_std_->tape().head(0)) : none());
    return policy_;
  }

  const ActionLayout* action_;
  Pass actor_;
  std::optional<Pass> critic_;
  std::optional<Pass> log_std_;
  MixedDistribution policy_;
};

}  // namespace canter
