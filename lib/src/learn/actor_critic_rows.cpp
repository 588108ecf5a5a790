#include "canter/learn/actor_critic_rows.hpp"

namespace canter {

ActorCriticRows::ActorCriticRows(const Optimizers& optimizers, int group, int thread)
    : context_(&optimizers.context()),
      group_(group),
      samples_(context_->policy->networks(group).form),
      symmetry_(*context_->policy, group),
      pass_(context_->policy->networks(group), thread) {}

void ActorCriticRows::forward(Minibatch& minibatch, Slice slice) {
  Rollout& rollout = minibatch.rollouts[group_];
  if (const Index encoded = rollout.samples.encoded.width(); encoded != samples_.encoded.width())
    samples_ = Samples(context_->policy->networks(group_).form_with(encoded));
  if (!context_->extra_loss && !minibatch.augmentation.symmetries) {
    samples_.observations.reset();
  } else if (!samples_.observations) {
    samples_.observations.emplace(rollout.samples.observations->space, 0, 0);
  }
  const std::span<const int> slots = rollout.ready().subspan(slice.first, slice.rows);
  samples_.gather(rollout.samples, slots, /*on_host=*/minibatch.augmentation.is_on());
  if (minibatch.augmentation.is_on()) augment(minibatch.augmentation, slots);
  log_probs_.resize(slice.rows);
  log_prob_gradients_.resize(slice.rows);

  const Distribution& policy = pass_.forward(samples_);
  policy.log_probs(samples_.actions.matrix(), log_probs());
  entropy_ = policy.entropy();
  if (minibatch.lacks_values) {
    samples_.values.vector() = values();
    VectorView all = rollout.samples.values.vector();
    for (Index i = 0; const int slot : slots) all[slot] = values()[i++];
    samples_.advantages.vector() -= values();
  }
  weight_ = static_cast<float>(context_->policy->spec().agents_per_step()) /
            static_cast<float>(minibatch.rows);
  log_prob_gradients() = 0;
  value_gradients() = 0;
  entropy_gradient_ = 0;
}

/// A row keeps its return and the log-probability that it was played with (Mittal et al. 2024).
/// A sequence moves as one.
void ActorCriticRows::augment(const Augmentation& how, std::span<const int> slots) {
  const NeuralPolicy& policy = *context_->policy;
  const Encoder& encoder = policy.features().encoder(policy.first_agent_of(group_));
  const auto starts = samples_.starts.values<std::uint8_t>();
  for (Index row = 0, first = 0; row < samples_.size(); ++row) {
    if (starts.empty() || starts[row] != 0) first = row;
    if (symmetry_.draw(how, slots[first])) {
      symmetry_.move_observation({*samples_.observations, row});
      symmetry_.move_mask(samples_.masks.row<std::uint8_t>(row));
      symmetry_.move_action(samples_.actions.row<float>(row));
      encoder.encode({*samples_.observations, row}, samples_.inputs, row);
    }
    shifter_(how, slots[first], policy.networks(group_).form, samples_, row);
  }
}

double ActorCriticRows::backward() {
  std::optional<ExtraGradients> extra;
  if (context_->extra_loss) {
    extra.emplace(context_->extra_loss, *context_->policy, group_,
                  NetworkOutputs{.samples = samples_,
                                 .outputs = pass_.outputs(),
                                 .values = values(),
                                 .weight = weight_,
                                 .value_unit = context_->policy->reward_scale().unit(),
                                 .log_probs = log_probs(),
                                 .entropy = entropy_});
    log_prob_gradients() += extra->log_probs.vector();
    value_gradients() += extra->values.vector();
    entropy_gradient_ += extra->entropy;
  }
  pass_.backward_distribution(samples_, log_prob_gradients(), entropy_gradient_);
  if (extra) pass_.output_gradients() += extra->outputs.matrix();
  pass_.backward();
  return extra ? extra->loss : 0;
}

Index RolloutMinibatch::boundary(int group, Index row) const {
  const auto starts = rollouts[group].samples.starts.values<std::uint8_t>();
  const Index end = slices[group].first + slices[group].rows;
  while (!starts.empty() && row < end && starts[rollouts[group].ready()[row]] == 0) ++row;
  return row;
}

}  // namespace canter
