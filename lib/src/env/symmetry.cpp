#include "canter/env/symmetry.hpp"

#include <numeric>
#include <set>

#include "canter/env/action_layout.hpp"
#include "core/whole_numbers.hpp"

namespace canter {
namespace {

/// The values that a number or an entry can take. Those that change places must have the same.
struct Domain {
  DType dtype;
  double low;
  double high;

  bool operator==(const Domain&) const = default;
};

/// Bounds of real observations are left out, since many environments state them loosely.
std::vector<Domain> observation_domains(const Space& space) {
  std::vector<Domain> domains;
  for (const auto& [path, field] : space.fields()) {
    for (Index i = 0; i < field.size(); ++i) {
      Domain& domain = domains.emplace_back(Domain{.dtype = field.dtype(), .low = 0, .high = 0});
      if (field.dtype() == DType::uint8) domain.high = UINT8_MAX;
      if (!field.is_discrete()) continue;
      domain.low = field.starts()[i];
      domain.high = domain.low + field.counts()[i] - 1;
    }
  }
  return domains;
}

std::vector<Domain> action_domains(const ActionLayout& layout) {
  std::vector<Domain> domains(layout.n_outputs());
  for (const ActionLayout::Part& part : layout.parts()) {
    const double count = part.count;
    std::fill_n(domains.begin() + part.output, std::max(1, part.count),
                part.is_choice() ? Domain{DType::int32, 1, count}
                                 : Domain{DType::float64, part.low, part.high});
  }
  return domains;
}

void check_moves(std::string_view what, const std::vector<Domain>& domains, std::vector<int> from,
                 const std::vector<int>& negated) {
  std::vector<int> in_order(domains.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (from.empty()) from = in_order;
  std::vector<int> sorted = from;
  std::ranges::sort(sorted);
  if (sorted != in_order)
    fail("a symmetry's {} must have each number from 0 to {} once", what, domains.size() - 1);

  const std::set<int> flipped(negated.begin(), negated.end());
  if (flipped.size() < negated.size() || !std::ranges::includes(in_order, flipped))
    fail("a symmetry's negated_{} must have distinct numbers below {}", what, domains.size());
  for (const int i : in_order) {
    Domain moved = domains[from[i]];
    if (flipped.contains(i)) moved.low = -std::exchange(moved.high, -moved.low);
    if (moved != domains[i])
      fail("a symmetry {} index {} of the {} to index {}, which takes other values",
           flipped.contains(i) ? "negates" : "moves", from[i], what, i);
  }
}

}  // namespace

void Symmetry::check(const Space& observations, const Space& actions) const {
  const ActionLayout layout(actions);
  check_moves("observation", observation_domains(observations), observation, negated_observation);
  check_moves("action", action_domains(layout), action, negated_action);
  for (const ActionLayout::Part& part : layout.parts()) {
    if (action.empty() || !part.is_choice()) continue;
    const auto [first, last] =
        std::ranges::minmax(std::span(action).subspan(part.output, part.count));
    const auto source = std::ranges::find(layout.parts(), first, &ActionLayout::Part::output);
    if (source == layout.parts().end() || last - first >= part.count)
      fail("a symmetry must keep the options of each choice in an action together");
  }
}

Json Symmetry::to_json() const {
  return {{"observation", observation},
          {"action", action},
          {"negated_observation", negated_observation},
          {"negated_action", negated_action}};
}

Symmetry Symmetry::from_json(const Json& json) {
  return {.observation = whole_numbers<int>(json.at("observation")),
          .action = whole_numbers<int>(json.at("action")),
          .negated_observation = whole_numbers<int>(json.at("negated_observation")),
          .negated_action = whole_numbers<int>(json.at("negated_action"))};
}

}  // namespace canter
