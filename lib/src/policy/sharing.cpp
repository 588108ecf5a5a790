#include "canter/policy/sharing.hpp"

#include <array>
#include <map>

namespace canter {
namespace {

constexpr std::array<std::string_view, 4> sharing_names{"none", "full", "full+id", "selective"};

}  // namespace

std::vector<int> Sharing::initial_groups(const EnvSpec& spec) const {
  if (mode == given) return groups_from_labels(spec, groups);
  const Layout layout(spec);
  std::vector<int> labels(spec.agents.size());
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    labels[agent] = mode == none ? agent : layout[agent].block;
  }
  return labels;
}

std::vector<int> groups_from_labels(const EnvSpec& spec, std::span<const int> labels) {
  if (labels.size() != spec.agents.size()) {
    fail("sharing needs a group for each of the {} agents, but it lists {}", spec.agents.size(),
         labels.size());
  }
  std::map<int, int> first_with_label;
  std::vector<int> groups;
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    const auto [entry, is_new] = first_with_label.try_emplace(labels[agent], agent);
    const AgentSpec& first = spec.agents[entry->second];
    const AgentSpec& mine = spec.agents[agent];
    if (!mine.has_spaces_of(first)) {
      fail(
          "'{}' and '{}' cannot share networks, as their spaces or bounds differ: one observes {} "
          "and acts in {}, and the other observes {} and acts in {}",
          first.name, mine.name, first.observation.describe(), first.action.describe(),
          mine.observation.describe(), mine.action.describe());
    }
    groups.push_back(is_new ? static_cast<int>(first_with_label.size()) - 1
                            : groups[entry->second]);
  }
  return groups;
}

std::string OptionCodec<Sharing>::type() {
  return fmt::format("Literal[\"{}\"] | Sequence[int]", fmt::join(sharing_names, "\", \""));
}

Json OptionCodec<Sharing>::write(const Sharing& value) {
  return value.mode == Sharing::given ? Json(value.groups) : Json(sharing_names.at(value.mode));
}

Sharing OptionCodec<Sharing>::read(const Json& json, const Range& range) {
  if (json.is_array()) return OptionCodec<std::vector<int>>::read(json, range);
  return static_cast<Sharing::Mode>(detail::read_choice(json, sharing_names));
}

}  // namespace canter
