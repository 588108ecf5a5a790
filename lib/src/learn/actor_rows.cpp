#include "canter/learn/actor_rows.hpp"

namespace canter {

ActorRows::ActorRows(const Optimizers& optimizers, int group, int thread)
    : context_(&optimizers.context()),
      group_(group),
      reader_(*context_, group),
      samples_(reader_.blank()),
      actor_(context_->policy->networks(group).action,
             *context_->policy->networks(group).networks[0], thread),
      critics_(context_->policy->networks(group), context_->policy->networks(group), thread) {
  if (Network* temperature = context_->policy->networks(group).find("temperature"))
    temperature_.emplace(*temperature, thread);
}

void ActorRows::forward(Minibatch& minibatch, Slice slice) {
  minibatch_ = &minibatch;
  drawn_ = minibatch.part(group_, slice);
  rng_ = Rng(minibatch.seed, 2 * std::uint64_t{1} * drawn_[0].draw + 1);
  if (reader_.begin(minibatch)) samples_ = reader_.blank();
  if (context_->extra_loss && !samples_.observations)
    samples_.observations.emplace(reader_.space(), 0, 0);
  samples_.resize(slice.rows);
  for (int row = 0; const auto& [draw, slot, burn_in, length] : drawn_) {
    reader_.write(samples_, row, draw, slot);
    reader_.write_action(samples_, row, draw, slot);
    reader_.write_other_actions(samples_, row++, slot);
  }
  actor_.forward(samples_);
  set_gradients(0);
  has_output_gradients_ = false;
  preactivation_weight_ = 0;
  temperature_gradient_ = 0;
}

double ActorRows::uniform_entropy() const {
  const auto masks = samples_.masks.values<std::uint8_t>();
  double sum = 0;
  for (Index row = 0, first = 0; row < (masks.empty() ? 1 : size()); ++row) {
    for (const int count : actor_.layout().counts()) {
      sum += std::log(count -
                      (masks.empty() ? 0 : std::ranges::count(masks.subspan(first, count), 0)));
      first += count;
    }
  }
  return masks.empty() ? sum * static_cast<double>(size()) : sum;
}

ConstVectorView ActorRows::values(Pooling pooling) {
  CriticPasses::set_ranges(actor_.ranges(), samples_);
  MatrixView by_option = option_values_.matrix(size(), critics_.options());
  by_option = minibatch_->output_scale *
              critics_.values(samples_, pooling, /*for_backward=*/actor_.layout().n_ranges() > 0);
  values_.vector(size()) = (by_option * actor_.option_weights()).rowwise().sum();
  return {values_.data(), size()};
}

MatrixView ActorRows::output_gradients() {
  MatrixView gradients = output_gradients_.matrix(size(), actor_.layout().n_outputs());
  if (!std::exchange(has_output_gradients_, true)) gradients = 0;
  return gradients;
}

double ActorRows::clone(float coef) {
  if (coef == 0 || minibatch_->demonstration_rows == 0) return 0;
  const ActionLayout& layout = actor_.layout();
  const float weight = coef / static_cast<float>(minibatch_->demonstration_rows);
  const float per_range = 1 / static_cast<float>(std::max<Index>(1, layout.n_ranges()));
  const MatrixView outputs = actor_.outputs();
  MatrixView gradients = output_gradients();
  double sum = 0;
  for (Index row = 0; row < size(); ++row) {
    if (!minibatch_->imitates(drawn_[row].draw, drawn_[row].first)) continue;
    for (const ActionLayout::Part& part : layout.parts()) {
      const float shown = samples_.actions.row<float>(row)[part.column];
      if (part.is_choice()) {
        const Index option = part.output + static_cast<Index>(shown);
        sum -= actor_.choices().logs()(row, option);
        gradients.row(row).segment(part.output, part.count) +=
            weight * actor_.choices().probs().row(row).segment(part.output, part.count);
        gradients(row, option) -= weight;
      } else {
        const float error = outputs(row, part.output) - shown;
        sum += per_range * error * error;
        gradients(row, part.output) += weight * per_range * 2 * error;
      }
    }
  }
  return sum;
}

double ActorRows::add_extra_loss() {
  const float scale = minibatch_->output_scale;
  Tensor values(DType::float32, {size()});
  values.vector() = values_.vector(size()) / scale;
  ExtraGradients extra(context_->extra_loss, *context_->policy, group_,
                       {.samples = samples_,
                        .outputs = actor_.outputs(),
                        .values = values.vector(),
                        .weight = weight(),
                        .value_unit = minibatch_->rewards.unit});
  output_gradients() += extra.outputs.matrix();
  value_gradients_.vector(size()) += extra.values.vector() / scale;
  return extra.loss;
}

double ActorRows::backward() {
  const double extra = context_->extra_loss ? add_extra_loss() : 0;
  const VectorView of_values = value_gradients_.vector(size());
  MatrixView of_options = option_gradients_.matrix(size(), critics_.options());
  const MatrixView of_ranges = range_gradients_.matrix(size(), actor_.layout().n_ranges());
  if (of_ranges.cols() > 0) {
    of_options = (minibatch_->output_scale * actor_.option_weights()).colwise() * of_values;
    critics_.backward_to_ranges(of_options, of_ranges);
  }
  if (actor_.layout().n_choices() > 0)
    of_options = option_values_.matrix(size(), critics_.options()).colwise() * of_values;
  actor_.set_gradients(of_ranges, of_options, log_prob_gradient_);
  if (has_output_gradients_) actor_.add_output_gradients(output_gradients());
  if (preactivation_weight_ != 0) actor_.add_preactivation_gradients(preactivation_weight_);
  actor_.backward();

  if (temperature_gradient_ != 0) {
    temperature_->forward(samples_);
    temperature_->tape().gradient(0) = static_cast<float>(temperature_gradient_);
    temperature_->backward();
  }
  return extra;
}

}  // namespace canter
