#include "canter/replay/trajectory.hpp"

#include <set>

namespace canter {
namespace {

const AgentSpec& agent_in(const EnvSpec& spec, int agent) {
  if (agent >= 0 && agent < spec.n_agents()) return spec.agents[agent];
  fail("there are {} agents, so none has the number {}", spec.n_agents(), agent);
}

void check_form(const Trajectory& trajectory, const AgentSpec& agent, std::size_t episode) {
  const Index steps = trajectory.steps();
  const Observations& seen = trajectory.observations;
  if (steps == 0) fail("episode {} has no steps", episode);
  if (seen.space != agent.observation &&
      seen.space.narrowed().describe() != agent.observation.narrowed().describe()) {
    fail("episode {} observes {} from step 0, but '{}' observes {}", episode, seen.space.describe(),
         agent.name, agent.observation.describe());
  }
  if ((is_real(ActionLayout(agent.action).dtype()) ? !is_real(trajectory.actions.dtype())
                                                   : trajectory.actions.dtype() != DType::int32) ||
      trajectory.actions.width() != agent.action.size() ||
      (seen.masks.width() != 0 && seen.masks.width() != agent.action.choices())) {
    fail("episode {} has actions or masks from step 0 that are not those of {}", episode,
         agent.action.describe());
  }
  if (seen.rows() != steps + 1 && (seen.rows() != steps || !trajectory.terminated)) {
    fail("episode {} has {} actions, so it needs {} observations{}, not {}", episode, steps,
         steps + 1, trajectory.terminated ? "" : " (one fewer if it terminated)", seen.rows());
  }
  for (const auto& [what, count] :
       {std::pair("rewards", std::ssize(trajectory.rewards)),
        std::pair("log_probs",
                  trajectory.log_probs.empty() ? steps : std::ssize(trajectory.log_probs))}) {
    if (count != steps) fail("episode {} has {} actions, but {} {}", episode, steps, count, what);
  }
  for (const int slip : trajectory.slips) {
    if (slip < 0 || slip >= steps)
      fail("episode {} has {} actions, so it has no slip at step {}", episode, steps, slip);
  }
  if (std::set(trajectory.slips.begin(), trajectory.slips.end()).size() < trajectory.slips.size())
    fail("episode {} has a slip twice: slips are the numbers of steps, not a flag for each",
         episode);
}

}  // namespace

Trajectory::Trajectory(const EnvSpec& spec, int of_agent)
    : agent(of_agent),
      observations(agent_in(spec, agent).observation, 0,
                   spec.masked ? agent_in(spec, agent).action.choices() : 0),
      actions(ActionLayout(spec.agents[agent].action).dtype(),
              {0, spec.agents[agent].action.size()}) {}

ObservationWriter Trajectory::see() {
  observations.resize(observations.rows() + 1);
  const ObservationWriter out(observations, observations.rows() - 1);
  std::ranges::fill(out.mask(), 1);
  return out;
}

void Trajectory::act(Action action, double reward) {
  if (action.size() != actions.width())
    fail("an action has {} numbers, but {} were given", actions.width(), action.size());
  if (action.is_discrete() == is_real(actions.dtype()))
    fail("an action here is made of {}", is_real(actions.dtype()) ? "real numbers" : "integers");
  const Index step = steps();
  actions.resize(step + 1);
  visit_dtype(actions.dtype(), [&](auto zero) {
    for (Index i = 0; auto& number : actions.row<decltype(zero)>(step))
      number = static_cast<decltype(zero)>(action[i++]);
  });
  rewards.emplace_back();
  set_reward(std::ssize(rewards) - 1, reward);
}

void Trajectory::persist(const Archive& archive) {
  observations.persist_resizable(archive["observations"]);
  archive.resizable("actions", actions);
  archive.resizable("rewards", rewards);
  archive.resizable("log_probs", log_probs);
  archive("terminated", terminated);
  if (archive.is_loading() ? archive.has("exact_rewards") : !exact_rewards.empty())
    archive.resizable("exact_rewards", exact_rewards);
  if (archive.is_loading() ? archive.has("slips") : !slips.empty())
    archive.resizable("slips", slips);
}

void check_trajectories(std::span<const Trajectory> trajectories, const EnvSpec& spec) {
  if (trajectories.empty()) fail("there are no episodes to learn from");
  for (std::size_t episode = 0; episode < trajectories.size(); ++episode) {
    const Trajectory& trajectory = trajectories[episode];
    const AgentSpec& agent = agent_in(spec, trajectory.agent);
    check_form(trajectory, agent, episode);
    const ActionLayout layout(agent.action);
    if (spec.masked && layout.n_choices() > 0 && trajectory.observations.masks.width() == 0) {
      fail("episode {} has no masks from step 0, but the environment has", episode);
    }
    for (Index step = 0; step < trajectory.steps() + (trajectory.terminated ? 0 : 1); ++step) {
      const auto where = [&] { return fmt::format("episode {}, step {}", episode, step); };
      if (!trajectory.observations.is_usable(step)) {
        trajectory.observations.fail_unusable(step, "the observation", where());
      }
      if (step == trajectory.steps()) break;
      check_action(layout, trajectory.action(step), trajectory.observation(step).mask(), where);
      if (const float reward = trajectory.rewards[step]; !is_finite(reward)) {
        fail<NumericError>("the reward is {} ({})", describe_nonfinite(reward), where());
      }
      if (!trajectory.log_probs.empty() && !is_finite(trajectory.log_probs[step])) {
        fail<NumericError>("the log-probability is not finite ({})", where());
      }
    }
  }
}

void Trajectory::set_reward(Index step, double reward) {
  rewards[step] = static_cast<float>(reward);
  if (rewards[step] == reward && exact_rewards.empty()) return;
  exact_rewards.resize(rewards.size());
  exact_rewards[step] = reward;
}

void Trajectory::act(int choice, double reward) {
  act(Action(Tensor::of<int>({&choice, 1}, {1, 1}), 0), reward);
}

}  // namespace canter
