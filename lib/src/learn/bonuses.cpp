#include "canter/learn/bonuses.hpp"

namespace canter {

Bonuses::Bonuses(LearnerContext& context, Settings settings)
    : context_(&context), settings_(settings) {}

void Bonuses::configure(Settings settings) {
  settings_ = settings;
  became_curious_ = became_curious_ && settings_.curiosity_after > 0;
  if (!is_curious()) forget_curiosity();
}

void Bonuses::set_own(RewardBonus bonus) {
  own_ = std::move(bonus);
  if (!tracker_) tracker_.emplace(context_->policy->spec());
}

void Bonuses::on_act(const Batch& batch, std::span<const int> rows, const Actions& actions) {
  if (tracker_) tracker_->on_act(batch, rows, actions);
}

std::optional<double> Bonuses::pay(const Batch& batch, Collector& collector) {
  if (own_) pay_own(batch, collector);
  if (!is_curious()) return std::nullopt;

  for (int row = 0; row < batch.rows(); ++row) curiosity().track(batch.exact_reward(row));
  const float weight = settings_.curiosity.value_or(Curiosity::usual_weight)(context_->steps);
  if (const auto mean = curiosity().pay(weight, batch, collector))
    context_->metrics.add("curiosity", *mean);
  const std::optional<double> unit = curiosity().take_first_unit();
  if (unit) context_->rewards.rescale(*unit);
  return unit;
}

void Bonuses::pay_own(const Batch& batch, Collector& collector) {
  const auto tracked = [this](const BonusRows& rows, std::span<double> bonuses) {
    own_(rows, bonuses);
    if (!is_curious()) return;
    for (const double bonus : bonuses) curiosity().track(bonus);
  };
  if (const auto mean = tracker_->pay(tracked, batch, collector))
    context_->metrics.add("reward_bonus", *mean);
}

void Bonuses::become_curious_if_due() {
  const std::int64_t after = settings_.curiosity_after;
  if (after == 0 || context_->steps < after || is_curious()) return;
  const std::optional<double> reward = context_->rewards.reward_before_any_goal();
  became_curious_ = reward.has_value();
  if (reward) context_->diagnosis.on_curiosity(*reward);
}

void Bonuses::repeat_reports(const NamedNumbers& last) {
  if (own_) context_->metrics.fill_from(last, "reward_bonus");
  if (is_curious()) context_->metrics.fill_from(last, "curiosity");
}

void Bonuses::forget_curiosity() {
  context_->curiosity.reset();
  became_curious_ = false;
}

/// It is made on first use, when any demonstrations have shown the size of a reward.
Curiosity& Bonuses::curiosity() {
  if (context_->curiosity) return *context_->curiosity;
  Rng own(settings_.seed, 1);
  return context_->curiosity.emplace(context_->policy->spec(), own,
                                     RewardNormalizer(context_->rewards).scale());
}

void Bonuses::persist(const Archive& archive) {
  if (archive.is_loading() && archive.has("bonus/is_known"))
    tracker_.emplace(context_->policy->spec());
  if (tracker_) archive("bonus", *tracker_);
  if (archive.is_loading()) forget_curiosity();
  if (settings_.curiosity_after > 0) archive.optional("became_curious", became_curious_);
  if (context_->curiosity ||
      (archive.is_loading() && is_curious() && archive.has("curiosity/knows_unit")))
    archive("curiosity", curiosity());
}

}  // namespace canter
