#include "canter/env/spec.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "canter/core/crc32c.hpp"
#include "core/whole_numbers.hpp"

namespace canter {
namespace {

/// What a policy depends on. An observation's bounds are no part of it, and an action's are.
std::string signature(const AgentSpec& agent) {
  std::string text = fmt::format("observes {} and acts in {}", agent.observation.describe(),
                                 agent.action.describe());
  for (const auto& [path, box] : agent.action.fields()) {
    if (box.is_discrete()) continue;
    const Json bounds = box.to_json();
    text += fmt::format(" from {} to {}{}", bounds["low"].dump(), bounds["high"].dump(),
                        box.is_whole() ? " in whole numbers" : "");
  }
  return text;
}

/// A difference of float32 against float64 is none, since a policy reads and writes either.
bool plays_alike(AgentSpec a, AgentSpec b) {
  if (a.has_spaces_of(b)) return true;
  const bool narrows_actions = a.action.describe() != b.action.describe();
  for (AgentSpec* agent : {&a, &b}) {
    agent->observation = agent->observation.narrowed();
    if (narrows_actions) agent->action = agent->action.narrowed();
  }
  return signature(a) == signature(b);
}

}  // namespace

int EnvSpec::agent(std::string_view name) const {
  const auto found = std::ranges::find(agents, name, &AgentSpec::name);
  if (found != agents.end()) return static_cast<int>(found - agents.begin());
  std::vector<std::string_view> names(agents.size());
  std::ranges::transform(agents, names.begin(), &AgentSpec::name);
  fail_unknown("agent", name, names);
}

std::vector<int> EnvSpec::team_of_each_agent() const {
  if (!teams.empty()) return teams;
  std::vector<int> own(agents.size());
  std::iota(own.begin(), own.end(), 0);
  return own;
}

void EnvSpec::check() const {
  if (agents.empty()) fail("an environment needs at least one agent");
  if (n_envs < 1 || n_envs > max_rows / std::ssize(agents)) {
    fail("n_envs must be from 1 to {}, not {}", max_rows / agents.size(), n_envs);
  }
  if (max_steps < 0) fail("max_steps must be at least 0, not {}", max_steps);
  if (!teams.empty() && (teams.size() != agents.size() || std::ranges::min(teams) != 0 ||
                         std::ranges::max(teams) >= n_agents() ||
                         std::ssize(std::set(teams.begin(), teams.end())) != n_teams())) {
    fail("teams must have a number for each agent, and use every number from 0 up, but it is {}",
         teams);
  }
  std::set<std::string_view> names;
  for (const auto& [name, observation, action] : agents) {
    if (!names.insert(name).second) fail("two agents are named '{}'", name);
    const ActionLayout checked(action);
  }
  if (masked && !has_choices()) {
    fail("masks need discrete actions, but the action space is {}", agents[0].action.describe());
  }
  if (symmetries.size() > max_symmetries)
    fail("there may be {} symmetries, not {}: they are combined, so a few give the rest",
         max_symmetries, symmetries.size());
  for (int agent = 0; agent < n_agents() && !symmetries.empty(); ++agent) {
    if (agent > 0 && agents[agent].has_spaces_of(agents[agent - 1])) continue;
    for (const Symmetry& symmetry : symmetries)
      symmetry.check(agents[agent].observation, agents[agent].action);
  }
}

void EnvSpec::check_fits(const EnvSpec& other) const {
  if (n_agents() != other.n_agents()) {
    fail("the policy was made for {} agents, but the environment has {}", n_agents(),
         other.n_agents());
  }
  if (!std::ranges::equal(agents, other.agents, {}, &AgentSpec::name, &AgentSpec::name) &&
      std::ranges::is_permutation(agents, other.agents, {}, &AgentSpec::name, &AgentSpec::name)) {
    fail("the environment has the policy's agents in another order: they must be {}",
         fmt::join(agents | std::views::transform(&AgentSpec::name), ", "));
  }
  for (int i = 0; i < n_agents(); ++i) {
    if (!plays_alike(agents[i], other.agents[i])) {
      fail("the policy {}, but the environment's '{}' {}", signature(agents[i]),
           other.agents[i].name, signature(other.agents[i]));
    }
  }
}

std::uint32_t EnvSpec::fingerprint() const {
  std::uint32_t crc = 0;
  for (const AgentSpec& agent : agents) {
    const std::string text = agent.name + signature(agent);
    crc = crc32c(std::as_bytes(std::span(text)), crc);
  }
  return crc;
}

Json EnvSpec::to_json() const {
  Json json{{"agents", Json::array()}, {"state", state ? state->to_json() : Json()},
            {"masked", masked},        {"turn_based", turn_based},
            {"teams", teams},          {"max_steps", max_steps},
            {"n_envs", n_envs}};
  for (const auto& [name, observation, action] : agents) {
    json["agents"].push_back(
        {{"name", name}, {"observation", observation.to_json()}, {"action", action.to_json()}});
  }
  for (const Symmetry& symmetry : symmetries) json["symmetries"].push_back(symmetry.to_json());
  return json;
}

EnvSpec EnvSpec::from_json(const Json& json) {
  EnvSpec spec{.agents = {},
               .masked = json.at("masked").get<bool>(),
               .turn_based = json.at("turn_based").get<bool>(),
               .teams = whole_numbers<int>(json.value("teams", Json::array())),
               .max_steps = whole_number<int>(json.at("max_steps")),
               .n_envs = whole_number<int>(json.at("n_envs"))};
  if (!json.at("state").is_null()) spec.state = Space::from_json(json["state"]);
  for (const Json& agent : json.at("agents")) {
    spec.agents.push_back({.name = agent.at("name").get<std::string>(),
                           .observation = Space::from_json(agent.at("observation")),
                           .action = Space::from_json(agent.at("action"))});
  }
  for (const Json& symmetry : json.value("symmetries", Json::array()))
    spec.symmetries.push_back(Symmetry::from_json(symmetry));
  spec.check();
  return spec;
}

Layout::Layout(const EnvSpec& spec) {
  spec.check();
  places_.resize(spec.rows());
  for (int agent = 0; agent < spec.n_agents(); ++agent) {
    const auto block = std::ranges::find_if(blocks_, [&](const std::vector<int>& agents) {
      return spec.agents[agents[0]].has_spaces_of(spec.agents[agent]);
    });
    (block == blocks_.end() ? blocks_.emplace_back() : *block).push_back(agent);
  }
  for (int block = 0; block < std::ssize(blocks_); ++block) {
    actions_.emplace_back(spec.agents[blocks_[block][0]].action);
    for (int env = 0, index = 0; env < spec.n_envs; ++env) {
      for (const int agent : blocks_[block]) {
        places_[env * spec.n_agents() + agent] = {
            .env = env, .agent = agent, .block = block, .index = index++};
      }
    }
  }
}

bool EnvSpec::has_choices() const {
  return std::ranges::any_of(agents, [](const AgentSpec& one) { return one.action.choices() > 0; });
}

void EnvSpec::check_trains_on(const EnvSpec& other) const {
  if (n_envs != other.n_envs) {
    fail("the learner was made for {} environments, not {}", n_envs, other.n_envs);
  }
  if (masked != other.masked || state.has_value() != other.state.has_value()) {
    fail("the learner was made for environments {} masks and {} a global state",
         masked ? "with" : "without", state ? "with" : "without");
  }
}

int EnvSpec::n_teams() const { return teams.empty() ? n_agents() : std::ranges::max(teams) + 1; }

}  // namespace canter
