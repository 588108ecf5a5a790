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
  double& operator[](std::string_view name) & {
    const auto found = std::ranges::find(entries_, name, &Entry::first);
    return found != entries_.end() ? found->second : entries_.emplace_back(name, 0).second;
  }

  /// Throws if there is none, as with "return" before an episode has ended.
  double operator[](std::string_view name) const& {
    if (const auto found = find(name)) return *found;
    fail("there is no number '{}' among {}; `find` asks without throwing", name,
         entries_ | std::views::keys);
  }

  /// For a name that it is known not to have, which then costs no search.
  void append(std::string name, double value) { entries_.emplace_back(std::move(name), value); }
  std::optional<double> find(std::string_view name) const {
    const auto found = std::ranges::find(entries_, name, &Entry::first);
    return found != entries_.end() ? std::optional(found->second) : std::nullopt;
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }
  void clear() { entries_.clear(); }

  void persist(const Archive& archive) {
    std::string names;
    std::vector<double> values;
    for (const auto& [name, value] : entries_) {
      names.append(name).push_back('\0');
      values.push_back(value);
    }
    archive("names", names);
    archive.resizable("values", values);
    archive.check(std::ranges::count(names, '\0') >= std::ssize(values), "names");
    entries_.clear();
    for (const char* name = names.c_str(); const double value : values) {
      name += entries_.emplace_back(name, value).first.size() + 1;
    }
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace canter
