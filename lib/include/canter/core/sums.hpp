#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

// Arithmetic on a struct that holds nothing but doubles, such as an update's losses.

namespace canter {

template <class Sums>
auto as_numbers(const Sums& sums) {
  return std::bit_cast<std::array<double, sizeof(Sums) / sizeof(double)>>(sums);
}

template <class Sums>
Sums added(const Sums& a, const Sums& b) {
  auto numbers = as_numbers(a);
  std::ranges::transform(numbers, as_numbers(b), numbers.begin(), std::plus());
  return std::bit_cast<Sums>(numbers);
}

}  // namespace canter
