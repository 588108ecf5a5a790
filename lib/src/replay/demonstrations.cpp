#include "canter/replay/demonstrations.hpp"

#include "canter/core/paths.hpp"
#include "canter/core/safetensors.hpp"

namespace canter {

Demonstrations::Demonstrations(EnvSpec spec, std::vector<Trajectory> episodes)
    : spec_(std::move(spec)), episodes_(std::move(episodes)) {
  spec_.n_envs = 1;
  check_trajectories(episodes_, spec_);
}

void Demonstrations::check_fits(const EnvSpec& spec) const {
  for (std::size_t episode = 0; episode < episodes_.size(); ++episode) {
    const int agent = episodes_[episode].agent;
    if (agent >= spec.n_agents())
      fail("episode {} is of agent {} from step 0, but there are only {}", episode, agent,
           spec.n_agents());
    const std::string theirs = spec_.agents[agent].action.narrowed().describe();
    if (const std::string ours = spec.agents[agent].action.narrowed().describe(); theirs != ours) {
      fail("episode {} acts in {} from step 0, but '{}' acts in {}", episode, theirs,
           spec.agents[agent].name, ours);
    }
  }
  check_trajectories(episodes_, spec);
}

std::optional<std::string> Demonstrations::out_of_bounds(const EnvSpec& spec) const {
  Index steps = 0;
  Index outside = 0;
  for (const Trajectory& episode : episodes_) {
    const ActionLayout layout(spec.agents[episode.agent].action);
    for (Index step = 0; step < episode.steps(); ++step, ++steps) {
      Index i = 0;
      outside += std::ranges::any_of(
                     layout.parts(),
                     [&](const ActionLayout::Part& part) {
                       const double number = episode.action(step)[i++];
                       const double margin = part.is_bounded() ? 0.01 * (part.high - part.low) : 0;
                       return number < part.low - margin || number > part.high + margin;
                     })
                     ? 1
                     : 0;
    }
  }
  if (outside == 0) return std::nullopt;
  return fmt::format(
      "{} of the {} demonstrated actions are outside the bounds of the action space: check that "
      "they are in the environment's units",
      outside, steps);
}

void Demonstrations::save(const std::filesystem::path& path, const WarningHandler& warn) const {
  SavedFile file{
      .description = {{"kind", "demonstrations"}, {"env", spec_.to_json()}, {"notes", notes}},
      .tensors = {},
      .warn = warn};
  const Archive archive = Archive::saving(file.tensors);
  std::vector<int> agents;
  for (Trajectory episode : episodes_) {
    episode.persist(archive["episodes"][std::ssize(agents)]);
    agents.push_back(episode.agent);
  }
  archive("agents", agents);
  write_safetensors(path, file);
}

Demonstrations Demonstrations::load(const std::filesystem::path& path) try {
  const SavedFile file = read_safetensors(path);
  if (const auto kind = file.description.at("kind").get<std::string>(); kind != "demonstrations") {
    fail<FileError>("'{}' holds a {}, not demonstrations", to_utf8(path), kind);
  }
  const EnvSpec spec = EnvSpec::from_json(file.description.at("env"));
  const Archive archive = Archive::loading(file.tensors);
  std::vector<int> agents;
  archive.resizable("agents", agents);
  std::vector<Trajectory> episodes;
  for (const int agent : agents) {
    const Archive own = archive["episodes"][std::ssize(episodes)];
    episodes.emplace_back(spec, agent).persist(own);
  }
  Demonstrations loaded(spec, std::move(episodes));
  loaded.notes = file.description.value("notes", Json());
  return loaded;
} catch (const Json::exception& error) {
  fail<FileError>("'{}' does not describe demonstrations: {}", to_utf8(path), error.what());
}

}  // namespace canter
