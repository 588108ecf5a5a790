#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"

namespace canter {

/// A few numbers by name, in the order that they were first set: a step's info, an update's losses.
class NamedNumbers {
 public:
  using Entry = std::pair<std::string, double>;

  /// To set or add to. It starts at zero if it is new, and is valid until the next new one.
  double& operator[](std::string_view name) &;

  /// Throws if there is none, as with "return" before an episode has ended.
  double operator[](std::string_view name) const&;

  /// For a name that it is known not to have, which then costs no search.
  void append(std::string name, double value) { entries_.emplace_back(std::move(name), value); }
  std::optional<double> find(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }
  void clear() { entries_.clear(); }

  void persist(const Archive& archive);

 private:
  std::vector<Entry> entries_;
};

}  // namespace canter
