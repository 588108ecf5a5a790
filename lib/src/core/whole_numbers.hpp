#pragma once

#include <vector>

#include "canter/core/options.hpp"

// JSON's own conversions would cut off a fraction, or wrap a number that is too large.

namespace canter {

template <class T>
T whole_number(const Json& json) {
  return OptionCodec<T>::read(json, any_value);
}

template <class T>
std::vector<T> whole_numbers(const Json& json) {
  if (!json.is_array()) detail::fail_type(json, "a list");
  std::vector<T> numbers(json.size());
  std::ranges::transform(json, numbers.begin(), whole_number<T>);
  return numbers;
}

}  // namespace canter
