#pragma once

#include <vector>

#include "canter/core/json.hpp"
#include "canter/core/space.hpp"

namespace canter {

/// A rearrangement of observations and actions that leaves a task as it is, such as a mirror.
///
/// An observation's numbers are counted through all its arrays, depth first. An action's entries
/// are those of its mask, one for each option of each choice, and then its ranges.
struct Symmetry {
  std::vector<int> observation{};  ///< where each number comes from; if empty, they all stay
  std::vector<int> action{};       ///< likewise for each entry
  std::vector<int> negated_observation{};  ///< the numbers that then change sign
  std::vector<int> negated_action{};       ///< likewise, of the ranges

  /// Throws unless it takes each observation and action of these spaces to another.
  void check(const Space& observations, const Space& actions) const;

  Json to_json() const;
  static Symmetry from_json(const Json& json);
};

}  // namespace canter
