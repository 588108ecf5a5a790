#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/env/spec.hpp"

namespace canter {

/// Which agents use the same networks. Agents with unequal spaces never do: `full`, `full_with_id`
/// and `selective` apply within each set of agents whose spaces are equal.
struct Sharing {
  enum Mode : std::uint8_t {
    none,          ///< networks for each agent
    full,          ///< the same for all
    full_with_id,  ///< the same for all, with the agent's one-hot id among the features
    selective,     ///< the same for all at first, and then for those that prove alike (SePS)
    given,         ///< as `groups` says
  };

  Mode mode;
  std::vector<int> groups;  ///< any label for each agent: equal labels share

  Sharing(Mode how) : mode(how) {}
  Sharing(std::vector<int> labels) : mode(given), groups(std::move(labels)) {}
  Sharing(std::initializer_list<int> labels) : mode(given), groups(labels) {}

  /// Each agent's group at the start of a run.
  std::vector<int> initial_groups(const EnvSpec& spec) const;
};

/// Renumbers labels from 0 in the order that they first appear. Throws unless there is one for each
/// agent, and agents with the same label have equal spaces.
std::vector<int> groups_from_labels(const EnvSpec& spec, std::span<const int> labels);

template <>
struct OptionCodec<Sharing> {
  static std::string type();
  static Json write(const Sharing& value);
  static Sharing read(const Json& json, const Range& range);
};

}  // namespace canter
