#include "canter/env/batch.hpp"

namespace canter {

Batch::Batch(EnvSpec spec)
    : spec_(std::move(spec)),
      layout_(spec_),
      fingerprint_(spec_.fingerprint()),
      rewards_(spec_.rows()),
      flags_(spec_.rows()),
      env_flags_(spec_.n_envs),
      infos_(spec_.n_envs) {
  for (const std::vector<int>& agents : layout_.blocks()) {
    const AgentSpec& agent = spec_.agents[agents[0]];
    const Observations table(agent.observation, spec_.n_envs * std::ssize(agents),
                             spec_.masked ? agent.action.choices() : 0);
    observations_.insert(observations_.end(), 2, table);
  }
  if (spec_.state) states_.assign(2, Observations(*spec_.state, spec_.n_envs, 0));
}

std::string Batch::where(int row) const {
  return fmt::format("environment {}, agent '{}', step {}", layout_[row].env,
                     spec_.agents[layout_[row].agent].name, step_);
}

void Batch::copy_step(const Batch& other) {
  flags_ = other.flags_;
  rewards_ = other.rewards_;
  env_flags_ = other.env_flags_;
  step_ = other.step_;
  stepped_ = other.stepped_;
  is_staggered_ = other.is_staggered_;
  for (int row = 0; row < rows(); ++row) {
    if (must_act(row)) writer(row, Moment::current).copy(other.observation(row));
    if (has_final(row)) writer(row, Moment::final).copy(other.observation(row, Moment::final));
  }
  for (int env = 0; spec_.state && env < spec_.n_envs; ++env) {
    for (const Moment moment : {Moment::current, Moment::final})
      write_state(env, moment).copy(other.state(env, moment));
  }
}

void Batch::check_mask(int row) const {
  const ActionLayout& action = layout_.actions(row);
  if (const auto choice = action.first_without_option(observation(row).mask())) {
    fail("an agent must act, but its mask leaves no legal action{} ({})",
         action.n_choices() > 1 ? fmt::format(" in dimension {}", *choice) : "", where(row));
  }
}

void Batch::check_state(int env, Moment moment) const {
  const Observations& table = state(env, moment).table();
  if (table.is_usable(env)) return;
  table.fail_unusable(env, "the global state", fmt::format("environment {}, step {}", env, step_));
}

void Batch::persist(const Archive& archive) {
  for (std::size_t i = 0; i < observations_.size(); ++i) {
    archive["observations"](std::to_string(i), observations_[i]);
  }
  for (std::size_t i = 0; i < states_.size(); ++i) archive["states"](std::to_string(i), states_[i]);
  archive("rewards", rewards_);
  archive("flags", flags_);
  archive("env_flags", env_flags_);
  archive.count("step", step_);
  archive("stepped", stepped_);
}

std::optional<Observation> Batch::observation_beside(int row, Moment moment) const {
  if (moment == Moment::final && truncated(row)) return observation(row, moment);
  if (must_act(row) && (moment == Moment::current || !episode_ended(layout_[row].env)))
    return observation(row);
  return std::nullopt;
}

bool Batch::is_fresh() const { return std::ranges::none_of(flags_, goes_on); }

bool Batch::is_fresh(int env) const {
  return std::ranges::none_of(std::span(flags_).subspan(row(env, 0), spec_.agents.size()), goes_on);
}

void Batch::begin(unsigned kept_flags, unsigned env_flags) {
  for (std::uint8_t& flags : flags_) flags &= static_cast<std::uint8_t>(kept_flags);
  std::ranges::fill(rewards_, 0);
  std::ranges::fill(env_flags_, static_cast<std::uint8_t>(env_flags));
  stepped_ = env_flags == 0 ? 0 : spec_.n_envs;
}

ObservationWriter Batch::writer(int row, Moment moment) {
  const ObservationWriter out(observations_[slot(layout_[row].block, moment)], layout_[row].index);
  if (spec_.masked) std::ranges::fill(out.mask(), 1);
  return out;
}

}  // namespace canter
