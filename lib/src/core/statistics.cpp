#include "canter/core/statistics.hpp"

namespace canter {

void RunningMoments::merge() {
  if (pending_ == 0) return;
  const double share = 1 / (count_ + pending_);
  for (std::size_t i = 0; i < mean_.size(); ++i) {
    const double shift = sum_[i] * share;
    variance_[i] =
        std::max(0.0, (count_ * variance_[i] + sum_of_squares_[i]) * share - shift * shift);
    mean_[i] += shift;
    sum_[i] = sum_of_squares_[i] = 0;
  }
  count_ += pending_;
  pending_ = 0;
}

void RunningMoments::persist(const Archive& archive) {
  archive("count", count_);
  archive("mean", mean_);
  archive("variance", variance_);
}

void Histogram::reset(double from, double to, int bins) {
  low = from;
  high = to;
  counts.assign(bins, 0);
  added = {};
}

Summary Summary::of(std::span<const double> sample) {
  if (sample.empty()) return {};
  const Eigen::Map<const Eigen::ArrayXd> values(sample.data(), std::ssize(sample));
  const double mean = values.mean();
  return {.mean = mean, .std = std::sqrt((values - mean).square().mean())};
}

}  // namespace canter
