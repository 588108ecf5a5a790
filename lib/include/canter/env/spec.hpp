#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "canter/core/json.hpp"
#include "canter/core/space.hpp"
#include "canter/env/action_layout.hpp"
#include "canter/env/symmetry.hpp"

namespace canter {

struct AgentSpec {
  std::string name;
  Space observation;
  Space action;

  bool has_spaces_of(const AgentSpec& other) const {
    return observation == other.observation && action == other.action;
  }
};

/// All that a learner needs to know of its environments.
struct EnvSpec {
  static constexpr int max_rows = 1 << 24;  ///< environments times agents
  static constexpr int max_symmetries = 64;

  std::vector<AgentSpec> agents;
  std::optional<Space> state{};  ///< a global state, which only critics see
  bool masked = false;           ///< discrete actions come with a mask of the legal ones
  bool turn_based = false;       ///< agents take turns, and do not move at once
  std::vector<int> teams{};      ///< each agent's, from 0; if empty, each is a team alone
  int max_steps = 0;             ///< episodes are truncated at this length; 0 for no limit
  int n_envs = 1;
  std::vector<Symmetry> symmetries{};  ///< of every agent, which learners train on too

  int n_agents() const { return static_cast<int>(agents.size()); }
  int rows() const { return n_envs * n_agents(); }
  int agents_per_step() const { return turn_based ? 1 : n_agents(); }
  bool has_choices() const;
  std::vector<int> team_of_each_agent() const;
  int n_teams() const;
  /// The number of the agent with this name.
  int agent(std::string_view name) const;

  /// Throws for a spec that no learner could take.
  void check() const;
  /// Throws unless a policy made for this spec can play in `other`.
  void check_fits(const EnvSpec& other) const;
  /// Throws unless a learner made for this spec can also take batches of `other`, which fits it.
  void check_trains_on(const EnvSpec& other) const;
  /// Specs with the same one fit each other.
  std::uint32_t fingerprint() const;

  Json to_json() const;
  static EnvSpec from_json(const Json& json);
};

/// Where each row of a batch lives. Row `env * n_agents + agent` is in the block of its agent's
/// spaces, so that agents with equal spaces lie in one array.
class Layout {
 public:
  struct Place {
    int env;
    int agent;
    int block;
    int index;  ///< within the block
  };

  explicit Layout(const EnvSpec& spec);

  const Place& operator[](int row) const { return places_[row]; }
  /// The agents of each block.
  std::span<const std::vector<int>> blocks() const { return blocks_; }
  const ActionLayout& actions(int row) const { return actions_[places_[row].block]; }

 private:
  std::vector<std::vector<int>> blocks_;
  std::vector<ActionLayout> actions_;  // by block
  std::vector<Place> places_;
};

}  // namespace canter
