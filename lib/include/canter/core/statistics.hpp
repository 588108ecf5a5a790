#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/core/array.hpp"

namespace canter {

/// The running mean and variance of each element of a vector. `add` only sums deviations from the
/// mean so far, and `merge` folds them in (Chan, Golub and LeVeque 1983), so a batch costs one
/// division.
class RunningMoments {
 public:
  RunningMoments() = default;
  explicit RunningMoments(Index size)
      : mean_(size), variance_(size), sum_(size), sum_of_squares_(size) {}

  void add(std::span<const float> sample) {
    for (std::size_t i = 0; i < mean_.size(); ++i) {
      const double deviation = sample[i] - mean_[i];
      sum_[i] += deviation;
      sum_of_squares_[i] += deviation * deviation;
    }
    ++pending_;
  }

  void merge();

  double count() const { return count_; }
  std::span<const double> mean() const { return mean_; }
  std::span<const double> variance() const { return variance_; }

  /// Of the merged samples.
  void persist(const Archive& archive);

 private:
  double count_ = 0;
  double pending_ = 0;
  std::vector<double> mean_;
  std::vector<double> variance_;
  std::vector<double> sum_;
  std::vector<double> sum_of_squares_;
};

/// Counts in bins of equal width. A value outside them counts in the nearest, and NaN in the first.
struct Histogram {
  /// Of the values themselves, which the bins only approximate.
  struct Added {
    double count = 0;
    double least = 0;
    double most = 0;
    double sum = 0;
    double sum_of_squares = 0;
  };

  double low = 0;
  double high = 1;
  std::vector<double> counts{};
  Added added{};

  /// Empties it, and gives it so many bins.
  void reset(double from, double to, int bins);

  void add(double value) {
    const auto bins = static_cast<double>(counts.size());
    const double place = (value - low) * bins / (high - low);
    ++counts[place > 0 ? static_cast<std::size_t>(std::min(place, bins - 1)) : 0];
    added = {.count = added.count + 1,
             .least = added.count > 0 ? std::min(added.least, value) : value,
             .most = added.count > 0 ? std::max(added.most, value) : value,
             .sum = added.sum + value,
             .sum_of_squares = added.sum_of_squares + value * value};
  }
};

/// The mean and the population standard deviation of a sample; NaN for an empty one.
struct Summary {
  double mean = std::numeric_limits<double>::quiet_NaN();
  double std = std::numeric_limits<double>::quiet_NaN();

  static Summary of(std::span<const double> sample);
};

}  // namespace canter
