#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "canter/core/communicator.hpp"
#include "canter/policy/range_guard.hpp"

namespace canter {

/// Brings each number of an array to about unit size, as (x - shift) * scale. `add` takes the
/// readings of a step, and `refresh` then moves the shifts and the scales.
class Normalizer {
 public:
  /// Leaves the numbers as they are.
  Normalizer() = default;
  /// By each entry's running mean and deviation (Chan, Golub and LeVeque 1983).
  static Normalizer by_moments(Index size);
  /// From declared ranges to [0, 1], so that zeros stay zeros. If it `fits`, an entry whose
  /// readings fill far less or more than its range is stretched by a power of two, which seldom
  /// changes.
  static Normalizer by_range(std::vector<double> lows, std::vector<double> widths, bool fits);
  /// Subtracts the first reading, and no more.
  static Normalizer by_first_reading(Index size);

  /// Whether it has any use for readings.
  bool is_learning() const { return is_learning_; }
  /// Whether it reads float64 as such, and not as the nearest float32.
  bool is_precise() const { return epsilon_ == 0; }
  std::span<const double> shifts() const { return shifts_; }
  std::span<const double> scales() const { return scales_; }

  template <class T>
  void add(std::span<const T> reading) {
    if (count_ + pending_ == 0) start_at({reading.begin(), reading.end()});
    if (!is_learning_) return;
    for (std::size_t i = 0; i < lows_.size(); ++i) {
      lows_[i] = std::min<double>(lows_[i], reading[i]);
      highs_[i] = std::max<double>(highs_[i], reading[i]);
    }
    for (std::size_t i = 0; i < means_.size(); ++i) {
      const double deviation = reading[i] - means_[i];
      sums_[i] += deviation;
      squares_[i] += deviation * deviation;
    }
    ++pending_;
  }

  /// Folds in what was added, but for entries that are wild in it.
  void refresh(const Occasion& occasion = {});
  /// Makes the statistics those of all the processes. Each then holds an equal share of the count.
  void pool(AllGather& ranks);

  std::optional<WildReading> take_wild(bool is_ending = false) {
    return guard_.take_wild(is_ending);
  }

  /// In float64 for a float64 reading: so it is centred before it is narrowed.
  template <class T>
  void apply(std::span<const T> reading, float limit, float* out) const {
    if (std::is_same_v<T, double> && is_precise()) return apply_in<double>(reading, limit, out);
    apply_in<float>(reading, limit, out);
  }

  void persist(const Archive& archive);

 private:
  enum class Kind : std::uint8_t { none, moments, range, first_reading };

  template <class Real, class T>
  void apply_in(std::span<const T> reading, Real limit, float* out) const {
    for (std::size_t i = 0; i < reading.size(); ++i) {
      const Real scaled = (static_cast<Real>(reading[i]) - static_cast<Real>(shifts_[i])) *
                          static_cast<Real>(scales_[i]);
      out[i] = static_cast<float>(std::min(std::max(scaled, -limit), limit));
    }
  }

  Normalizer(Kind kind, Index size);
  void start_at(std::vector<double> reading);
  void merge(const AllGather::ByRank& ranks);
  void fold_moments(Index i, const Occasion& occasion);
  void set_from_moments(Index i);
  void set_from_range(Index i);
  void set_scales();

  Kind kind_ = Kind::none;
  bool is_learning_ = false;
  std::vector<double> shifts_;
  std::vector<double> scales_;
  RangeGuard guard_;

  double count_ = 0;
  std::vector<double> means_;
  std::vector<double> variances_;
  std::vector<double> exceptions_;  // for an entry that is constant, how far its last exception lay
  double epsilon_ = 0;              // added to the variances of a policy from format 1

  std::vector<double> declared_lows_;
  std::vector<double> declared_widths_;

  // Of the readings since the last refresh. The sums are of deviations from the means.
  double pending_ = 0;
  std::vector<double> lows_;
  std::vector<double> highs_;
  std::vector<double> sums_;
  std::vector<double> squares_;
};

}  // namespace canter
