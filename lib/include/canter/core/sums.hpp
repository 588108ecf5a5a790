#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <vector>

#include "canter/core/communicator.hpp"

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

/// Over one process's threads, in order, and then over the processes.
template <class Sums>
Sums total_of(const std::vector<Sums>& by_thread, Communicator* ranks) {
  Sums total;
  for (const Sums& sums : by_thread) total = added(total, sums);
  auto numbers = as_numbers(total);
  sum_over(ranks, numbers);
  return std::bit_cast<Sums>(numbers);
}

}  // namespace canter
