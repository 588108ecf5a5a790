#include "canter/policy/actor_pass.hpp"

namespace canter {

void ActorPass::infer(const Samples& samples) {
  pass_.infer(samples);
  read_outputs(samples);
}

void ActorPass::forward(const Samples& samples) {
  pass_.forward(samples);
  read_outputs(samples);
}

void ActorPass::read_outputs(const Samples& samples) {
  if (!all_finite(head().data(), head().size()))
    fail<NumericError>("the actor's output holds a NaN or an infinity, so training has diverged");
  if (action_->n_choices() > 0)
    choices_.set(head().leftCols(action_->n_logits()), samples.masks.values<std::uint8_t>());
}

void ActorPass::sample(Rng& rng) {
  is_sampled_ = true;
  log_probs() = 0;
  if (const Index width = action_->n_ranges(); width > 0) {
    for (float& number : noise_.vector(size() * width)) number = rng.normal();
    gaussian_.set(head().rightCols(width), pass_.tape().head(1), noise_.matrix(size(), width));
    ranges_.assign(gaussian_.actions());
    log_probs() = gaussian_.log_probs();
  }
  if (action_->n_choices() > 0) log_probs() += (choices_.probs() * choices_.logs()).rowwise().sum();
}

void ActorPass::take_mode() {
  is_sampled_ = false;
  mode_.set(head().rightCols(action_->n_ranges()));
  ranges_.assign(mode_.values());
}

void ActorPass::add_noise(Rng& rng, float deviation, float limit) {
  for (float& number : ranges_.vector(ranges().size()))
    number = std::clamp(number + std::clamp(deviation * rng.normal(), -limit, limit), -1.0F, 1.0F);
}

MatrixView ActorPass::outputs() {
  outputs_.assign(head());
  MatrixView all = outputs_.matrix(size(), action_->n_outputs());
  mode_.set(head().rightCols(action_->n_ranges()));
  all.rightCols(action_->n_ranges()) = mode_.values();
  return all;
}

MatrixView ActorPass::option_weights() {
  MatrixView weights = option_weights_.matrix(size(), std::max<Index>(1, action_->n_logits()));
  if (action_->n_choices() == 0) return weights = 1;
  return weights = choices_.probs() / static_cast<float>(action_->n_choices());
}

void ActorPass::write_actions(Rng* rng, MatrixView actions) {
  if (const Index count = action_->n_choices(); count > 0)
    rng != nullptr ? choices_.sample(*rng, actions.leftCols(count))
                   : choices_.mode(actions.leftCols(count));
  actions.rightCols(action_->n_ranges()) = ranges();
}

/// Where the loss is sum_k p_k c_k, a logit's gradient is p_i (c_i - sum_k p_k c_k).
void ActorPass::set_gradients(MatrixIn range_gradients, MatrixIn weight_gradients,
                              float log_prob_gradient) {
  MatrixView gradients = pass_.tape().gradient(0);
  const auto n_choices = static_cast<float>(action_->n_choices());
  for (Index row = 0; n_choices > 0 && row < size(); ++row) {
    for (Index first = 0; const int count : action_->counts()) {
      const auto p = choices_.probs().row(row).segment(first, count);
      auto own = gradients.row(row).segment(first, count);
      own = p * weight_gradients.row(row).segment(first, count) / n_choices +
            log_prob_gradient * (p * choices_.logs().row(row).segment(first, count));
      own -= own.sum() * p;
      first += count;
    }
  }
  const Index width = action_->n_ranges();
  if (width == 0) return;
  if (is_sampled_) {
    gaussian_.backward(range_gradients, log_prob_gradient, gradients.rightCols(width),
                       pass_.tape().gradient(1));
  } else {
    gradients.rightCols(width) = range_gradients * mode_.slopes();
  }
}

void ActorPass::add_output_gradients(MatrixIn gradients) {
  MatrixView all = pass_.tape().gradient(0);
  all.leftCols(action_->n_logits()) += gradients.leftCols(action_->n_logits());
  all.rightCols(action_->n_ranges()) += gradients.rightCols(action_->n_ranges()) * mode_.slopes();
}

void ActorPass::add_preactivation_gradients(float weight) {
  pass_.tape().gradient(0).rightCols(action_->n_ranges()) += 2 * weight * preactivations();
}

}  // namespace canter
