#include "canter/policy/actor_critic_pass.hpp"

namespace canter {

ActorCriticPass::ActorCriticPass(const GroupNetworks& group, int thread)
    : action_(&group.action),
      actor_(*group.networks[0], thread),
      policy_(group.action.counts(), group.action.n_ranges()) {
  if (Network* critic = group.find("critic"))
    critic_.emplace(*critic, thread, actor_.network().spec().memory_size(),
                    actor_.network().frozen_width());
  if (Network* log_std = group.find("log_std")) log_std_.emplace(*log_std, thread);
}

bool ActorCriticPass::values_each_step() const {
  if (!critic_) return true;
  const Network& critic = critic_->network();
  return critic.spec().memory_size() > 0 || (!critic.spec().is_dense() && critic.piece_rows() == 0);
}

const MixedDistribution& ActorCriticPass::distribution(const Samples& samples, Slice slice) {
  actor_.infer(samples, slice);
  if (log_std_) log_std_->infer(samples, slice);
  return from_outputs(samples, slice);
}

void ActorCriticPass::act(Samples& samples, Slice slice, Rng& rng) {
  distribution(samples, slice).sample(rng, samples.actions.matrix(slice.first, slice.rows));
  write_log_probs(samples, slice);
}

void ActorCriticPass::act_greedily(Samples& samples) {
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

void ActorCriticPass::evaluate_actions(Samples& samples, Slice slice) {
  distribution(samples, slice);
  write_log_probs(samples, slice);
}

void ActorCriticPass::predict_values(Samples& samples, Slice slice, bool after_actor) {
  if (critic_ || !after_actor) (critic_ ? *critic_ : actor_).infer(samples, slice);
  samples.values.vector().segment(slice.first, slice.rows) = values();
}

void ActorCriticPass::remember(Index row, std::span<float> memory, bool with_critic) const {
  actor_.remember(row, memory);
  if (critic_ && with_critic) critic_->remember(row, memory);
}

const Distribution& ActorCriticPass::forward(const Samples& samples) {
  if (critic_) critic_->forward(samples);
  return forward_actor(samples);
}

const Distribution& ActorCriticPass::forward_actor(const Samples& samples) {
  actor_.forward(samples);
  if (log_std_) log_std_->forward(samples);
  if (!critic_) value_gradients() = 0;
  return from_outputs(samples, samples.all());
}

void ActorCriticPass::backward_distribution(const Samples& samples, VectorIn log_prob_gradients,
                                            float entropy_gradient) {
  policy_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                   output_gradients(), log_std_ ? column(log_std_->tape().gradient(0)) : none());
}

void ActorCriticPass::backward() {
  if (critic_) critic_->backward();
  backward_actor();
}

void ActorCriticPass::backward_actor() {
  if (log_std_) log_std_->backward();
  actor_.backward();
}

void ActorCriticPass::write_log_probs(Samples& samples, Slice slice) const {
  policy_.log_probs(samples.actions.matrix(slice.first, slice.rows),
                    samples.log_probs.vector().segment(slice.first, slice.rows));
  if (!all_finite(samples.log_probs.values<float>().subspan(slice.first, slice.rows)))
    fail_diverged();
}

const MixedDistribution& ActorCriticPass::from_outputs(const Samples& samples, Slice slice) {
  const Index width = samples.masks.width();
  policy_.set(outputs(),
              samples.masks.values<std::uint8_t>().subspan(slice.first * width, slice.rows * width),
              log_std_ ? column(log_std_->tape().head(0)) : none());
  return policy_;
}

void ActorCriticPass::fail_diverged() {
  fail<NumericError>("the actor's output holds a NaN or an infinity, so training has diverged");
}

}  // namespace canter
