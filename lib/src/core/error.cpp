#include "canter/core/error.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#include "canter/core/machine.hpp"

namespace canter {
namespace {

/// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// "lr" for "learning_rate", and "--lr" for "--learning-rate".
std::string initials_of(std::string_view name) {
  std::string initials;
  bool starts_word = true;
  for (const char letter : name) {
    if (starts_word) initials += letter;
    starts_word = letter == '_' || letter == '-';
  }
  return initials;
}

}  // namespace

void fail_unknown(std::string_view what, std::string_view name,
                  std::span<const std::string_view> known) {
  const auto distance = [&](std::string_view other) {
    return initials_of(other) == name ? 1 : edit_distance(name, other);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest != known.end() && 2 * distance(*nearest) <= std::max(name.size(), nearest->size())) {
    fail("unknown {} '{}'; did you mean '{}'?", what, name, *nearest);
  }
  if (known.empty()) fail("unknown {} '{}'; there are none", what, name);
  fail("unknown {} '{}'; the choices are {}", what, name, fmt::join(known, ", "));
}

void require_memory(double bytes, std::string_view what) {
  constexpr double gigabyte = 1e9;
  if (bytes < 0.1 * gigabyte) return;  // not worth a system call
  if (const MemoryLimit limit = usable_memory(); bytes > limit.bytes) {
    fail("{} needs {:.1f} GB, and {} {:.1f} GB", what, bytes / gigabyte, limit.source,
         limit.bytes / gigabyte);
  }
}

void print_warning(const std::string& message) { fmt::print(stderr, "\nCanter: {}\n", message); }

}  // namespace canter
