#include "canter/policy/normalizer.hpp"

#include <cmath>

namespace canter {
namespace {

constexpr double no_low = std::numeric_limits<double>::max();
constexpr double no_high = std::numeric_limits<double>::lowest();
constexpr double least_spread = 1e-30;  // so that a scale is a float32
// A reading that is left out is still seen, at the limit. So the reach can be short.
constexpr RangeGuard::Rules rules{.reach = 3, .alarm = 1e3, .forgets = true};

}  // namespace

Normalizer::Normalizer(Kind kind, Index size)
    : kind_(kind),
      is_learning_(true),
      shifts_(size),
      scales_(size, 1),
      guard_(size, rules),
      lows_(size, no_low),
      highs_(size, no_high) {}

Normalizer Normalizer::by_moments(Index size) {
  Normalizer made(Kind::moments, size);
  for (auto* zeros : {&made.means_, &made.variances_, &made.sums_, &made.squares_})
    zeros->resize(size);
  made.exceptions_.assign(size, 1);
  return made;
}

Normalizer Normalizer::by_range(std::vector<double> lows, std::vector<double> widths, bool fits) {
  Normalizer made(Kind::range, std::ssize(lows));
  made.is_learning_ = fits;
  made.declared_lows_ = std::move(lows);
  made.declared_widths_ = std::move(widths);
  made.set_scales();
  return made;
}

Normalizer Normalizer::by_first_reading(Index size) { return {Kind::first_reading, size}; }

/// Deviations from a reading are small, where those from 0 would lose a small spread in rounding.
void Normalizer::start_at(std::vector<double> reading) {
  if (kind_ == Kind::moments) {
    means_ = std::move(reading);
  } else if (kind_ == Kind::first_reading && std::exchange(is_learning_, false)) {
    shifts_ = std::move(reading);
  }
}

void Normalizer::pool(AllGather& ranks) {
  if (!is_learning_) return;
  std::vector<double> own{count_};
  for (Index i = 0; i < std::ssize(lows_); ++i)
    own.insert(own.end(), {guard_.low(i), guard_.high(i)});
  for (const auto* part : {&means_, &variances_}) own.insert(own.end(), part->begin(), part->end());
  ranks.add(own, [this](const AllGather::ByRank& all) { merge(all); });
}

void Normalizer::merge(const AllGather::ByRank& ranks) {
  const Index size = std::ssize(lows_);
  double total = 0;
  for (const auto rank : ranks) {
    for (Index i = 0; i < size; ++i) guard_.widen(i, rank[1 + 2 * i], rank[2 + 2 * i]);
    if (rank[0] == 0) continue;
    const double share = rank[0] / (total += rank[0]);
    for (Index i = 0; i < std::ssize(means_); ++i) {
      const double mean = rank[1 + 2 * size + i];
      const double offset = mean - means_[i];
      variances_[i] =
          (1 - share) * (variances_[i] + share * offset * offset) + share * rank[1 + 3 * size + i];
      means_[i] = std::lerp(means_[i], mean, share);
    }
  }
  count_ = total / static_cast<double>(ranks.size());
  set_scales();
}

void Normalizer::refresh(const Occasion& occasion) {
  if (!is_learning_ || pending_ == 0) return;
  for (Index i = 0; i < std::ssize(lows_); ++i) {
    if (kind_ == Kind::moments) {
      fold_moments(i, occasion);
      set_from_moments(i);
    } else {
      const std::pair before(guard_.low(i), guard_.high(i));
      guard_.admits(i, lows_[i], highs_[i], occasion);
      if (before != std::pair(guard_.low(i), guard_.high(i))) set_from_range(i);
    }
    lows_[i] = no_low;
    highs_[i] = no_high;
  }
  guard_.end_step();
  count_ += std::exchange(pending_, 0);
}

void Normalizer::fold_moments(Index i, const Occasion& occasion) {
  const double sum = std::exchange(sums_[i], 0);
  const double squares = std::exchange(squares_[i], 0);
  const bool was_empty = guard_.is_empty(i);
  if (guard_.admits(i, lows_[i], highs_[i], occasion) || was_empty) {
    const double share = 1 / (count_ + pending_);
    const double shift = sum * share;
    variances_[i] = std::max(0.0, (count_ * variances_[i] + squares) * share - shift * shift);
    means_[i] += shift;
  } else if (variances_[i] == 0) {
    exceptions_[i] = std::max(means_[i] - lows_[i], highs_[i] - means_[i]);
  }
  // The first steps were taken on trust, and one of them has turned out to be wild.
  if (was_empty && !guard_.is_empty(i) && guard_.is_holding(i)) {
    const double radius = (guard_.high(i) - guard_.low(i)) / 2;
    means_[i] = guard_.low(i) + radius;
    variances_[i] = radius * radius;
  }
}

/// The floors are relative, so that no unit is too small. One damps float64's rounding. The other
/// keeps an entry that has been constant near 0 when it comes rounded to float32.
void Normalizer::set_from_moments(Index i) {
  const double magnitude = std::abs(means_[i]);
  const double variance = variances_[i] + epsilon_;
  const double spread = variance > 0 ? std::max(std::sqrt(variance), 0x1p-46 * magnitude)
                                     : std::max(exceptions_[i], 1e-3 * magnitude);
  shifts_[i] = means_[i];
  scales_[i] = 1 / std::max(spread, least_spread);
}

void Normalizer::set_from_range(Index i) {
  const bool has_width = is_learning_ && guard_.high(i) > guard_.low(i);
  const double width =
      has_width ? std::max(guard_.high(i) - guard_.low(i), least_spread) : declared_widths_[i];
  const double gain = std::exp2(std::floor(std::log2(declared_widths_[i] / width)));
  shifts_[i] = gain == 1 ? declared_lows_[i] : guard_.low(i);
  scales_[i] = gain / declared_widths_[i];
}

void Normalizer::set_scales() {
  for (Index i = 0; i < std::ssize(shifts_); ++i) {
    if (kind_ == Kind::range) set_from_range(i);
    if (kind_ == Kind::moments) set_from_moments(i);
    if (kind_ == Kind::moments && count_ == 0) scales_[i] = 1;
  }
}

void Normalizer::persist(const Archive& archive) {
  if (kind_ == Kind::range && archive.is_loading()) is_learning_ = archive.has("range/low");
  if (kind_ == Kind::moments) {
    archive("count", count_);
    archive("mean", means_);
    archive("variance", variances_);
    archive("epsilon", epsilon_);
    archive("exceptions", exceptions_);
  }
  if (kind_ != Kind::first_reading && is_learning_) archive("range", guard_);
  set_scales();
  if (kind_ == Kind::first_reading && archive.has("first")) {
    archive("first", shifts_);
    archive("awaits_first", is_learning_);
  } else if (kind_ == Kind::first_reading) {
    is_learning_ = false;
  }
}

}  // namespace canter
