#include "canter/learn/reward_normalizer.hpp"

#include <cmath>

#include "canter/core/sums.hpp"

namespace canter {
namespace {

// A rare prize is often a hundred times a step's reward, and is no less a prize for being clipped.
constexpr RangeGuard::Rules reward_rules{.reach = 100, .alarm = 1e4, .forgets = false};
constexpr double reach_of_raw_rewards = 1e6;

// Where episodes terminate after several steps, what a baseline adds to a value depends on the
// step, and `baseline_value` is only its mean. So there it is kept for rewards that need it.
constexpr double baseline_deviations = 3;  // how far from 0 their mean must be
constexpr double baseline_trial = 1000;    // rewards, after which that is not asked again

double least_but_zero(double a, double b) {
  return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b);
}

}  // namespace

RewardNormalizer::Sums RewardNormalizer::Sums::about(double new_origin) const {
  const double shift = origin - new_origin;
  Sums moved = *this;
  moved.origin = new_origin;
  moved.r += shift * rewards;
  moved.rr += shift * (2 * r + shift * rewards);
  moved.dh += shift * hh;
  moved.dd += shift * (2 * dh + shift * hh);
  return moved;
}

void RewardNormalizer::Sums::add(const Sums& other) {
  const double common = rewards > 0 ? origin : other.origin;
  Sums total = added(*this, other.about(common));
  total.origin = common;
  total.longest_episode = std::max(longest_episode, other.longest_episode);
  total.shortest_terminated = least_but_zero(shortest_terminated, other.shortest_terminated);
  total.least_held = least_but_zero(least_held, other.least_held);
  *this = total;
}

RewardNormalizer::RewardNormalizer(int rows, Discount discount)
    : discount_(discount), returns_(rows), guard_(1, reward_rules) {}

double RewardNormalizer::gamma_for(const Sums& sums) const {
  const auto [least, most] = discount_;
  // A policy that was loaded with no baseline has met terminations, though it may meet no more.
  if (!discount_.may_rise() || !sums.has_fixed_length() || sums.returns > sums.rewards)
    return least;
  return std::clamp<double>(1 - 1 / std::max(1.0, sums.longest_episode), least, most);
}

void RewardNormalizer::add(RunningReturn& running, double reward, Ending ending) {
  sums_.longest_episode = std::max(sums_.longest_episode, ++running.length);
  if (ending == Ending::terminated)
    sums_.shortest_terminated = least_but_zero(sums_.shortest_terminated, running.length);

  if (!guard_.is_empty(0)) {
    reward = std::min(std::max(reward, guard_.low(0)), guard_.high(0));
    if (sums_.rewards++ == 0) sums_.origin = reward;
    const double deviation = reward - sums_.origin;
    const double gamma = gamma_for(sums_);
    running.sum = gamma * running.sum + reward;
    running.deviation = gamma * running.deviation + deviation;
    running.weight = gamma * running.weight + 1;
    ++sums_.returns;
    sums_.gg += running.sum * running.sum;
    sums_.r += deviation;
    sums_.rr += deviation * deviation;
    sums_.dd += running.deviation * running.deviation;
    sums_.dh += running.deviation * running.weight;
    sums_.hh += running.weight * running.weight;
    sums_.nonzero += reward != 0 ? 1 : 0;
    sums_.nonzero_squares += reward * reward;
  }
  if (ending != Ending::acts_again) running = {};
}

void RewardNormalizer::track(std::span<const Earning> earnings, const Occasion& occasion) {
  if (earnings.empty()) return;
  const auto [least, most] = std::ranges::minmax(earnings, {}, &Earning::reward);
  guard_.admits(0, least.reward, most.reward, occasion);
  guard_.end_step();
  for (const auto& [row, reward, ending] : earnings) add(returns_[row], reward, ending);
}

void RewardNormalizer::track(const Trajectory& trajectory) {
  RunningReturn running;
  for (Index step = 0; step < trajectory.steps(); ++step) {
    const double reward = trajectory.reward(step);
    guard_.admits(0, reward, reward, {.step = static_cast<double>(step)});
    guard_.end_step();
    const bool terminates = trajectory.terminated && step + 1 == trajectory.steps();
    add(running, reward, terminates ? Ending::terminated : Ending::acts_again);
  }
}

void RewardNormalizer::track_imagined(std::span<const Outcome> outcomes) {
  if (outcomes.empty()) return;
  const auto [least, most] = std::ranges::minmax(outcomes, {}, &Outcome::reward);
  const bool is_usual = guard_.admits(0, least.reward, most.reward, {});
  guard_.end_step();
  for (const Outcome& outcome : outcomes.first(is_usual ? outcomes.size() : 0)) {
    sums_.nonzero += outcome.reward != 0 ? 1 : 0;
    sums_.nonzero_squares += outcome.reward * outcome.reward;
  }
}

std::optional<WildReading> RewardNormalizer::take_wild(bool is_ending) {
  auto wild = guard_.take_wild(is_ending);
  if (wild) wild->what = "the reward";
  return wild;
}

/// The discounted number of rewards to come. Where episodes terminate, it is a mean over their
/// steps.
double RewardNormalizer::horizon(const Sums& sums) const {
  const double length = sums.longest_episode;
  const double gamma = gamma_for(sums);
  if (gamma == 1) return (length + 1) / 2;
  const double cut_off = sums.shortest_terminated == 0
                             ? 0
                             : gamma * (1 - std::pow(gamma, length)) / ((1 - gamma) * length);
  return (1 - cut_off) / (1 - gamma);
}

void RewardNormalizer::pool(AllGather& ranks) {
  sums_.least_held = guard_.least_held(0);
  ranks.add(as_numbers(sums_), [this](const AllGather::ByRank& all) {
    pooled_ = Sums();
    auto numbers = as_numbers(sums_);
    for (const auto rank : all) {
      std::ranges::copy(rank, numbers.begin());
      pooled_->add(std::bit_cast<Sums>(numbers));
    }
  });
}

RewardScale RewardNormalizer::scale() {
  sums_.least_held = guard_.least_held(0);
  const Sums all = pooled_.value_or(sums_);
  if (all.gg == 0 && all.nonzero == 0) {
    const double unit = all.least_held > 0 ? all.least_held : 1;
    return {.sum_of_squares = all.least_held * all.least_held,
            .count = all.least_held > 0 ? 1 : all.returns,
            .typical_reward = unit};
  }

  const Sums centred = all.about(all.origin + all.r / std::max(1.0, all.rewards));
  if (may_have_baseline_ && centred.rr > 0) {
    const double deviation = std::sqrt(centred.rr / centred.rewards);
    if (!needs_baseline_ || all.rewards <= baseline_trial)
      needs_baseline_ = std::abs(centred.origin) > baseline_deviations * deviation;
    may_have_baseline_ =
        all.has_fixed_length() && (all.shortest_terminated <= 1 || needs_baseline_);
    if (may_have_baseline_) {
      return {.sum_of_squares = centred.dd,
              .count = centred.rewards,
              .baseline = centred.origin,
              .baseline_value = centred.origin * horizon(all),
              .typical_reward = deviation};
    }
  }
  return {.sum_of_squares = all.gg,
          .count = all.returns,
          .typical_reward = all.nonzero > 0 ? std::sqrt(all.nonzero_squares / all.nonzero) : 1};
}

RewardFilter RewardNormalizer::filter(const RewardScale& scale, double unit) const {
  const bool is_known = guard_.size(0) > 0;
  const double size = is_known ? guard_.size(0) : guard_.least_held(0);
  const double reach = size * (scale.count > 0 ? reward_rules.reach : reach_of_raw_rewards);
  RewardFilter filter{.unit = unit, .baseline = scale.baseline};
  if (size == 0) return filter;
  filter.lowest = (is_known ? guard_.low(0) : 0) - reach;
  filter.highest = (is_known ? guard_.high(0) : 0) + reach;
  return filter;
}

std::optional<double> RewardNormalizer::only_reward() const {
  const bool is_alone = guard_.low(0) == guard_.high(0) && guard_.least_held(0) == 0;
  const bool was_trained = sums_.returns > sums_.rewards;  // and may be too good ever to fail
  if (!is_alone || was_trained) return std::nullopt;
  return guard_.low(0) == 0 || sums_.has_fixed_length() ? std::optional(guard_.low(0))
                                                        : std::nullopt;
}

std::optional<double> RewardNormalizer::reward_before_any_goal() const {
  const Sums& all = pooled_ ? *pooled_ : sums_;
  const bool is_alone = pooled_ ? all.rr == 0 && all.least_held == 0 && all.returns == all.rewards
                                : only_reward().has_value();
  if (!is_alone || (all.origin != 0 && all.shortest_terminated > 0)) return std::nullopt;
  return all.origin;
}

double RewardNormalizer::largest_return() const {
  const double reward = std::max({-guard_.low(0), guard_.high(0), guard_.least_held(0)});
  const double gamma = gamma_for(sums_);
  return reward * (gamma < 1 ? 1 / (1 - gamma) : sums_.longest_episode);
}

void RewardNormalizer::restart(const RewardScale& scale) {
  *this = RewardNormalizer(static_cast<int>(returns_.size()), discount_);
  if (scale.baseline != 0 || scale.sum_of_squares == 0)
    return;  // the next rewards give the same scale
  may_have_baseline_ = false;
  sums_.returns = sums_.nonzero = scale.count;
  sums_.gg = scale.sum_of_squares;
  sums_.nonzero_squares = scale.count * scale.typical_reward * scale.typical_reward;
}

void RewardNormalizer::rescale(double factor) {
  RewardScale scaled = scale();
  scaled.sum_of_squares *= factor * factor;
  scaled.typical_reward *= factor;
  restart(scaled);
}

void RewardNormalizer::persist(const Archive& archive) {
  const auto column = [&](std::string_view name, double RunningReturn::* member) {
    if (!archive.has(name) || !archive.has_rows(name, std::ssize(returns_))) return;
    std::vector<double> values(returns_.size());
    std::ranges::transform(returns_, values.begin(), member);
    archive(name, values);
    for (std::size_t row = 0; row < values.size(); ++row) returns_[row].*member = values[row];
  };
  if (archive.is_loading()) restart({});
  column("running/return", &RunningReturn::sum);
  column("running/deviation", &RunningReturn::deviation);
  column("running/weight", &RunningReturn::weight);
  column("running/length", &RunningReturn::length);
  for (const auto& [name, sum] : std::initializer_list<std::pair<std::string_view, double Sums::*>>{
           {"returns", &Sums::returns},
           {"return_squares", &Sums::gg},
           {"rewards", &Sums::rewards},
           {"origin", &Sums::origin},
           {"deviations", &Sums::r},
           {"deviation_squares", &Sums::rr},
           {"dd", &Sums::dd},
           {"dh", &Sums::dh},
           {"hh", &Sums::hh},
           {"nonzero", &Sums::nonzero},
           {"nonzero_squares", &Sums::nonzero_squares},
           {"longest_episode", &Sums::longest_episode},
           {"shortest_terminated", &Sums::shortest_terminated}}) {
    archive["sums"].optional(name, sums_.*sum);
  }
  if (archive.has("range/low")) archive("range", guard_);
  archive.optional("may_have_baseline", may_have_baseline_);
  archive.optional("needs_baseline", needs_baseline_);
}

}  // namespace canter
