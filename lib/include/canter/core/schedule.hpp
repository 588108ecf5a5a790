#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace canter {

/// A number that moves from `start` to `end` over the first `steps` environment steps of a run.
/// It carries its own horizon, so that training N steps twice is the same as 2N once.
struct Schedule {
  enum class Curve : std::uint8_t { linear, cosine, exponential };

  double start = 0;
  double end = 0;
  std::int64_t steps = 1;
  Curve curve = Curve::linear;

  /// A constant. Implicit, so that `.learning_rate = 3e-4` reads as it should.
  constexpr Schedule(double value = 0) : start(value), end(value) {}
  constexpr Schedule(double from, double to, std::int64_t over, Curve shape)
      : start(from), end(to), steps(over), curve(shape) {}

  static constexpr Schedule linear(double start, double end, std::int64_t steps) {
    return {start, end, steps, Curve::linear};
  }
  static constexpr Schedule cosine(double start, double end, std::int64_t steps) {
    return {start, end, steps, Curve::cosine};
  }
  /// Changes by a constant factor each step.
  static constexpr Schedule exponential(double start, double end, std::int64_t steps) {
    return {start, end, steps, Curve::exponential};
  }

  bool is_constant_at(double value) const { return start == value && end == value; }
  float lowest() const { return static_cast<float>(std::min(start, end)); }

  float operator()(std::int64_t step) const {
    double done = std::min(1.0, static_cast<double>(step) / static_cast<double>(steps));
    if (curve == Curve::exponential) return static_cast<float>(start * std::pow(end / start, done));
    if (curve == Curve::cosine) done = (1 - std::cos(std::numbers::pi * done)) / 2;
    return static_cast<float>(std::lerp(start, end, done));
  }
};

}  // namespace canter
