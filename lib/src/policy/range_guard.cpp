#include "canter/policy/range_guard.hpp"

#include <algorithm>
#include <cmath>

#include "canter/core/sums.hpp"

namespace canter {

double RangeGuard::size(Index entry) const {
  if (is_empty(entry)) return 0;
  return high(entry) > low(entry) ? high(entry) - low(entry) : std::abs(low(entry));
}

double RangeGuard::least_held(Index entry) const {
  double least = 0;
  for (const Step& step : std::span(entries_[entry].steps).first(entries_[entry].held)) {
    const double magnitude = std::max(-step.low, step.high);
    if (magnitude > 0 && (least == 0 || magnitude < least)) least = magnitude;
  }
  return least;
}

bool RangeGuard::absorb(Index entry, const Step& step) {
  const double reach = rules_.reach * size(entry);
  Entry& known = entries_[entry];
  if (step.low < known.low - reach || step.high > known.high + reach) return false;
  known.low = std::min(known.low, step.low);
  known.high = std::max(known.high, step.high);
  return true;
}

std::optional<WildReading> RangeGuard::as_wild(Index entry, const Step& step) const {
  const double below = low(entry) - step.low;
  const double above = step.high - high(entry);
  if (size(entry) == 0 || std::max(below, above) <= rules_.alarm * size(entry)) return std::nullopt;
  return WildReading{.entry = entry,
                     .value = below > above ? step.low : step.high,
                     .low = low(entry),
                     .high = high(entry),
                     .occasion = step.occasion};
}

std::optional<WildReading> RangeGuard::take_wild(bool is_ending) {
  for (Index entry = 0; is_ending && entry < std::ssize(entries_); ++entry) {
    for (int i = 0; !wild_ && i < entries_[entry].held; ++i)
      wild_ = as_wild(entry, entries_[entry].steps[i]);
  }
  return std::exchange(wild_, {});
}

void RangeGuard::retire_old_steps(Index entry) {
  Entry& known = entries_[entry];
  int kept = 0;
  for (const Step& step : std::span(known.steps).first(known.held)) {
    const bool is_old = time_ - step.time >= patience;
    if (is_old && !wild_) wild_ = as_wild(entry, step);
    if (!is_old || !rules_.forgets) known.steps[kept++] = step;
  }
  known.held = kept;
}

bool RangeGuard::judge(Index entry, const Step& step) {
  retire_old_steps(entry);
  if (absorb(entry, step)) return true;
  Entry& known = entries_[entry];
  known.steps[known.held++] = step;
  if (known.held <= most_held) return false;

  auto sorted = known.steps;
  std::ranges::sort(sorted, std::less(), &Step::low);
  Step agreed{.low = sorted[1].low};
  std::ranges::sort(sorted, std::greater(), &Step::high);
  agreed.high = sorted[1].high;
  if (time_ >= patience && known.bursts < most_bursts && as_wild(entry, agreed)) {
    ++known.bursts;
    known.held = 1;  // the first, for the warning
    return false;
  }
  known.low = std::min(known.low, agreed.low);
  known.high = std::max(known.high, agreed.high);

  known.held = 0;
  for (const Step& other : sorted) {
    if (!absorb(entry, other)) known.steps[known.held++] = other;
  }
  known.held = std::min(known.held, most_held);  // it is, unless a file has held nonsense
  return step.low >= known.low && step.high <= known.high;
}

void RangeGuard::persist(const Archive& archive) {
  std::vector<double> lows;
  std::vector<double> highs;
  std::vector<int> bursts;
  Tensor held(DType::float64, {0, 1 + sizeof(Step) / sizeof(double)});  // an entry, and its Step
  for (const Entry& known : entries_) {
    for (const Step& step : std::span(known.steps).first(known.held)) {
      held.resize(held.rows() + 1);
      const auto row = held.row<double>(held.rows() - 1);
      row[0] = static_cast<double>(lows.size());
      std::ranges::copy(as_numbers(step), row.begin() + 1);
    }
    lows.push_back(known.low);
    highs.push_back(known.high);
    bursts.push_back(known.bursts);
  }
  archive("low", lows);
  archive("high", highs);
  archive("bursts", bursts);
  archive("time", time_);
  archive.resizable("held", held);
  if (!archive.is_loading()) return;

  for (Index entry = 0; entry < std::ssize(entries_); ++entry)
    entries_[entry] = {.low = lows[entry], .high = highs[entry], .bursts = bursts[entry]};
  for (Index i = 0; i < held.rows(); ++i) {
    const auto row = held.row<double>(i);
    archive.check(row[0] >= 0 && row[0] < static_cast<double>(entries_.size()), "held");
    Entry& known = entries_[static_cast<std::size_t>(row[0])];
    archive.check(known.held < most_held && row[1] <= row[2], "held");
    known.steps[known.held++] = {.low = row[1],
                                 .high = row[2],
                                 .time = row[3],
                                 .occasion = {.step = row[4], .run_steps = row[5]}};
  }
}

}  // namespace canter
