#include "canter/env/wrapper.hpp"

namespace canter {

void Wrapper::reset() {
  inner_->info().clear();
  inner_->reset();
  info() = inner_->info();
}

void Wrapper::step(JointAction actions, std::span<Outcome> outcomes) {
  inner_->step(actions, outcomes);
  info() = inner_->info();
}

bool Wrapper::persist(const Archive& archive) {
  if (!inner_->persist(archive["inner"])) return false;
  archive("rng", inner_->rng());
  archive("info", inner_->info());
  return true;
}

void Wrapper::seed(std::uint64_t seed) {
  MultiAgentEnv::seed(Rng(seed, 1)());
  inner_->seed(seed);
}

std::vector<Observations> Wrapper::inner_rows() const {
  std::vector<Observations> rows;
  const EnvSpec& spec = inner_->spec();
  rows.reserve(spec.agents.size());
  for (const AgentSpec& agent : spec.agents) {
    rows.emplace_back(agent.observation, 1, spec.masked ? agent.action.choices() : 0);
  }
  return rows;
}

Observation Wrapper::observe_inner(int agent, Observations& row) const {
  const ObservationWriter out(row, 0);
  std::ranges::fill(out.mask(), 1);
  inner_->observe(agent, out);
  return {row, 0};
}

}  // namespace canter
