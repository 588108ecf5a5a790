#include "canter/learn/q_rows.hpp"

namespace canter {

namespace {

void copy_scaled(MatrixView values, float scale, Tensor& to) {
  to.resize(values.rows());
  to.vector() = scale * VectorView(values.data(), values.size());
}

}  // namespace

QRows::QRows(const Optimizers& optimizers, int group, int thread)
    : context_(&optimizers.context()),
      group_(group),
      online_(context_->policy->networks(group), thread),
      online_later_(context_->policy->networks(group), thread),
      target_(optimizers.target(group) != nullptr ? *optimizers.target(group)
                                                  : context_->policy->networks(group),
              thread),
      reader_(*context_, group),
      now_(reader_.blank()),
      later_(now_),
      q_(DType::float32, {0, context_->policy->networks(group).action.n_logits()}),
      gradient_(q_),
      sequences_(now_),
      warm_up_(now_) {
  all_online_ = all_target_ = later_online_ = later_target_ = q_;
}

void QRows::forward(Minibatch& minibatch, Slice slice) {
  minibatch_ = &minibatch;
  const auto sequences = minibatch.part(group_, slice);
  if (reader_.begin(minibatch)) now_ = later_ = sequences_ = warm_up_ = reader_.blank();
  if (context_->extra_loss && !now_.observations)
    sequences_.observations = now_.observations.emplace(reader_.space(), 0, 0);

  origins_.clear();
  if (has_memory()) {
    forward_sequences(sequences);
  } else {
    now_.resize(slice.rows);
    for (int row = 0; const Minibatch::Sequence& alone : sequences) {
      origins_.push_back({.slot = alone.first, .draw = alone.draw, .length = 1});
      reader_.write(now_, row++, alone.draw, alone.first);
    }
    copy_scaled(online_.forward(now_), minibatch.output_scale, q_);
  }
  for (int row = 0; const Origin& origin : origins_)
    reader_.write_action(now_, row++, origin.draw, origin.slot);
  gradient_.resize(size());
  gradient_.vector() = 0;
}

/// From stored states and a burn-in (Kapturowski et al. 2019).
void QRows::forward_sequences(std::span<const Minibatch::Sequence> sequences) {
  const TransitionStore& store = *minibatch_->store;
  const auto append = [&](Samples& samples, int draw, int slot, bool starts, bool is_next = false) {
    const int row = samples.size();
    samples.resize(row + 1);
    reader_.write(samples, row, draw, slot, is_next);
    samples.starts.row<std::uint8_t>(row)[0] = starts ? 1 : 0;
    std::ranges::copy(store.memory(slot), samples.memory.row<float>(row).begin());
    return row;
  };
  for (Samples* samples : {&warm_up_, &sequences_}) samples->resize(0);
  for (std::vector<int>* list : {&slots_, &warmed_, &places_}) list->clear();
  for (const auto& [draw, first, burn_in, length] : sequences) {
    int slot = first;
    for (int i = 0; i < burn_in; ++i, slot = store.next(slot)) append(warm_up_, draw, slot, i == 0);
    if (burn_in > 0) warmed_.push_back(sequences_.size());
    for (int i = 0; slot >= 0 && i < length + minibatch_->longest_return - 1;
         ++i, slot = store.next(slot)) {
      const int row = append(sequences_, draw, slots_.emplace_back(slot), i == 0);
      if (i >= length) continue;
      places_.push_back(row);
      origins_.push_back({.slot = slot, .draw = draw, .length = length});
    }
    append(sequences_, draw, slots_.back(), false, /*is_next=*/true);
    slots_.push_back(link::none);
  }

  burn_in(target_);
  copy_scaled(target_.infer(sequences_), minibatch_->output_scale, all_target_);
  burn_in(online_later_);
  copy_scaled(online_.forward(sequences_), minibatch_->output_scale, all_online_);
  q_.gather(all_online_, places_);
  now_.gather(sequences_, places_);
}

void QRows::burn_in(QPass& pass) {
  if (warmed_.empty()) return;
  pass.infer(warm_up_);
  for (Index sequence = 0; const int row : warmed_)
    pass.remember(sequence++, sequences_.memory.row<float>(row));
}

QRows::Future QRows::look_ahead(int n, bool with_online) {
  if (n < 1 || n > minibatch_->longest_return)
    fail("a return here has from 1 to n_steps = {} rewards, not {}", minibatch_->longest_return, n);
  returns_.clear();
  for (const Origin& origin : origins_)
    returns_.push_back(minibatch_->window(origin.draw, origin.slot, n));

  if (has_memory()) {
    later_places_.clear();
    for (std::size_t row = 0; row < places_.size(); ++row) {
      const auto last = std::find(slots_.begin() + places_[row], slots_.end(), returns_[row].last);
      later_places_.push_back(static_cast<int>(last - slots_.begin()) + 1);
    }
    later_.masks.gather(sequences_.masks, later_places_);
    later_target_.gather(all_target_, later_places_);
    later_online_.gather(all_online_, later_places_);
  } else {
    later_.resize(size());
    for (int row = 0; row < size(); ++row)
      reader_.write(later_, row, origins_[row].draw, returns_[row].last, /*is_next=*/true);
    copy_scaled(target_.infer(later_), minibatch_->output_scale, later_target_);
    if (with_online)
      copy_scaled(online_later_.infer(later_), minibatch_->output_scale, later_online_);
  }
  return {.returns = returns_,
          .target = later_target_,
          .online = with_online ? later_online_ : later_target_,
          .masks = later_.masks};
}

double QRows::add_extra_loss() {
  const auto n_branches = static_cast<float>(branches().size());
  Tensor outputs = q_;
  outputs.vector() /= minibatch_->output_scale;
  Tensor taken(DType::float32, {size()});
  for (Index row = 0; row < size(); ++row) {
    for (const Branch& branch : branches())
      taken.vector()[row] += branch.of(outputs.row<float>(row))[action(row, branch)] / n_branches;
  }
  // The TD error is in typical rewards, and its gradient is that of an output.
  const double value_unit =
      std::sqrt(minibatch_->rewards.unit * context_->policy->reward_scale().unit());
  ExtraGradients extra(context_->extra_loss, *context_->policy, group_,
                       {.samples = now_,
                        .outputs = outputs.matrix(),
                        .values = taken.vector(),
                        .weight = weight(),
                        .value_unit = value_unit});
  gradient_.vector() += extra.outputs.vector();
  for (Index row = 0; row < size(); ++row) {
    for (const Branch& branch : branches())
      gradient(row, branch)[action(row, branch)] += extra.values.vector()[row] / n_branches;
  }
  return extra.loss;
}

/// The output's scale is left out of the gradient, so that a norm or a decay means the same at any.
double QRows::backward() {
  const double extra = context_->extra_loss ? add_extra_loss() : 0;
  MatrixView all = online_.gradient();
  if (has_memory()) {
    all = 0;
    for (Index row = 0; const int place : places_) all.row(place) = gradient_.matrix().row(row++);
  } else {
    std::ranges::copy(gradient_.values<float>(), all.data());
  }
  online_.backward();
  return extra;
}

}  // namespace canter
