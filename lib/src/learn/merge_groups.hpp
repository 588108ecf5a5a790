#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

namespace canter {

/// Joins each group to the other that serves it best, while the error rises by at most `slack` in
/// all. `error_as(group, agent)` is that of a group's members if they are taken for that agent,
/// or NaN if there is no evidence, which leaves the group as it is.
template <class Error>
void merge_groups(std::vector<int>& labels, double slack, const Error& error_as) {
  std::map<int, int> first_member;  // of each group that is left
  for (int agent = 0; const int label : labels) first_member.try_emplace(label, agent++);
  for (const auto& [group, own] : std::map(first_member)) {
    std::pair best(HUGE_VAL, group);
    for (const auto& [other, agent] : first_member) {
      if (other != group) best = std::min(best, {error_as(group, agent), other});
    }
    const double rise = best.first - error_as(group, own);
    if (std::isnan(rise) || rise > slack) continue;
    slack -= rise;
    std::ranges::replace(labels, group, best.second);
    first_member.erase(group);
  }
}

}  // namespace canter
