#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "canter/core/archive.hpp"

namespace canter {

/// xoshiro256++ (Blackman and Vigna 2021). The standard's distributions differ between libraries,
/// so the ones that Canter needs are here too.
class Rng {
 public:
  using result_type = std::uint64_t;

  /// Different streams of one seed are independent.
  explicit Rng(std::uint64_t seed = 0, std::uint64_t stream = 0) {
    std::uint64_t counter = mix(mix(seed + golden_ratio) + stream);
    for (auto& word : state_) word = mix(counter += golden_ratio);
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }

  result_type operator()() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17U;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }

  /// In [0, 1).
  float uniform() { return static_cast<float>(static_cast<int>((*this)() >> 40U)) * 0x1p-24F; }

  double uniform(double low, double high) {
    return low + (high - low) * (static_cast<double>((*this)() >> 11U) * 0x1p-53);
  }

  /// In [0, n), with a bias below n / 2^32.
  int below(int n) {
    return static_cast<int>((((*this)() >> 32U) * static_cast<std::uint64_t>(n)) >> 32U);
  }

  /// A standard normal, by Marsaglia's polar method.
  float normal() {
    while (true) {
      const float x = 2 * uniform() - 1;
      const float y = 2 * uniform() - 1;
      const float square = x * x + y * y;
      if (square < 1 && square > 0) return x * std::sqrt(-2 * std::log(square) / square);
    }
  }

  template <class Range>
  void shuffle(Range&& values) {
    for (auto n = static_cast<int>(std::size(values)); n > 1; --n) {
      std::swap(values[n - 1], values[below(n)]);
    }
  }

  void persist(const Archive& archive);

 private:
  static constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

  /// SplitMix64's finaliser.
  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
    return z ^ (z >> 31U);
  }

  std::array<std::uint64_t, 4> state_{};
};

}  // namespace canter
