#include "canter/learn/diagnosis.hpp"

#include <cmath>

namespace canter {
namespace {

std::string describe(const WildReading& wild) {
  const auto [step, run_steps] = wild.occasion;
  const std::string when = run_steps < 0 ? " of a trajectory"
                           : run_steps > step
                               ? fmt::format(" ({:.0f} over all environments)", run_steps)
                               : "";
  const int digits = std::abs(wild.low) > 100 * (wild.high - wild.low) ? 15 : 4;
  return fmt::format("at step {:.0f}{}, {} was {:g}, though the others lie from {:.{}g} to {:.{}g}",
                     step, when, wild.what, wild.value, wild.low, digits, wild.high, digits);
}

}  // namespace

Diagnosis::Diagnosis(const EnvSpec& spec, bool is_on)
    : blocks_(Layout(spec).blocks().size()),
      n_envs_(spec.n_envs),
      box_size_(static_cast<double>(ActionLayout(spec.agents[0].action).n_ranges())),
      running_returns_(spec.n_envs) {
  if (!is_on) settled_.set();
  if (spec.turn_based) settled_.set(collapsed_entropy);  // self-play's returns need never move
  if (std::ranges::all_of(spec.agents, [](const AgentSpec& one) {
        return ActionLayout(one.action).n_ranges() == 0;
      }))
    settled_.set(pinned_actions);
}

void Diagnosis::say(Cause cause, std::string sentence) {
  if (watches(cause)) warnings_.push_back(std::move(sentence));
  settled_.set(cause);
}

void Diagnosis::on_wild_observation(const WildReading& wild) {
  say(wild_observation, describe(wild) +
                            ": it was clipped and left out of the normaliser, so mend the "
                            "environment if it is a fault");
}

void Diagnosis::on_wild_reward(const WildReading& wild) {
  say(wild_reward,
      describe(wild) +
          ": it is clipped unless it recurs, so mend the environment if it is a fault");
}

void Diagnosis::on_act(const Batch& batch, std::span<const int> rows, const Actions& actions) {
  // A sample of the steps will do for actions. Its period is a prime, unlike most episodes'
  // lengths.
  const bool takes_actions = watches(pinned_actions) && batch.serial() % 7 == 0;
  if (!takes_actions && !watches(constant_observations)) return;
  for (const int row : rows) {
    const Layout::Place& place = batch.layout()[row];
    if (watches(constant_observations))
      watch_observation(blocks_[place.block], batch.observation(row));
    if (takes_actions)
      watch_action(blocks_[place.block], batch.spec().agents[place.agent].name, actions.layout(row),
                   actions[row]);
  }
}

void Diagnosis::watch_observation(Block& block, Observation observation) {
  if (!block.first_observation)
    ObservationWriter(block.first_observation.emplace(observation.table().space, 1, 0), 0)
        .copy(observation);
  const auto is_same = [&](const Tensor& first, const Tensor& now) {
    return std::ranges::equal(first.bytes(), now.row_bytes(observation.row()));
  };
  if (!std::ranges::equal(block.first_observation->arrays, observation.table().arrays, is_same)) {
    settled_.set(constant_observations);
  } else if (steps_ >= std::max(5'000, 100 * n_envs_)) {
    say(constant_observations,
        fmt::format("the observation has not changed in {} steps, so the policy cannot tell one "
                    "state from another: check that the environment writes its present state",
                    steps_));
  }
}

void Diagnosis::watch_action(Block& block, const std::string& agent, const ActionLayout& layout,
                             Action action) {
  constexpr int window = 1000;
  block.at_bounds.resize(layout.size());
  for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
    const bool has_room = !part.is_whole && part.low < part.high;
    block.at_bounds[i] += has_room && (action[i] <= part.low || action[i] >= part.high) ? 1 : 0;
    ++i;
  }
  if (++block.actions < window) return;
  if (const auto most = std::ranges::max_element(block.at_bounds); *most >= 0.97 * window) {
    say(pinned_actions,
        fmt::format("{}% of the latest actions of '{}' are at a bound, at index {}, where nothing "
                    "else is tried: unless that is best, widen the action space, or lower "
                    "log_std_init, ent_coef or learning_rate",
                    100 * *most / window, agent, most - block.at_bounds.begin()));
  }
  std::ranges::fill(block.at_bounds, 0);
  block.actions = 0;
}

void Diagnosis::Returns::add(double value) {
  if (count++ == 0) origin = value;
  sum += value - origin;
  squares += (value - origin) * (value - origin);
}

void Diagnosis::on_step(const Batch& batch) {
  steps_ += batch.steps();
  for (int row = 0; only_reward_ && row < batch.rows(); ++row) {
    const double reward = batch.exact_reward(row);  // 0 for an agent that is waiting
    if ((reward != 0 && reward != only_reward_) || (only_reward_ != 0 && batch.terminated(row)))
      only_reward_.reset();
  }
  for (int env = 0, row = 0; env < n_envs_; ++env) {
    for (const int end = batch.row(env + 1, 0); row < end; ++row)
      running_returns_[env] += batch.exact_reward(row);
    if (!batch.episode_ended(env)) continue;
    steps_at_last_ending_ = steps_;
    const double total = std::exchange(running_returns_[env], 0);
    if (at_first_.count < (entropy_ == Entropy::high ? 100 : 10)) {
      at_first_.add(total);
    } else if (entropy_ == Entropy::collapsed) {
      since_collapse_.add(total);
    }
  }
}

void Diagnosis::check_rewards(std::optional<double> only_reward, bool is_ending) {
  if (only_reward_) only_reward = only_reward_;
  if (!only_reward || steps_ < (is_ending ? 10'000 : 100'000)) return;
  say(equal_rewards,
      fmt::format("every reward in {} steps has been {:g}, so no action looks better than another: "
                  "check the reward or, if a goal is hard to reach, shape it, {} curiosity or "
                  "give demonstrations",
                  steps_, *only_reward, only_reward_ ? "raise" : "set"));
}

void Diagnosis::check_episodes_end(bool is_ending) {
  const std::int64_t waited = steps_ - steps_at_last_ending_;
  if (waited < (is_ending ? 10'000 : std::max<std::int64_t>(50'000, std::int64_t{2'000} * n_envs_)))
    return;
  say(endless_episodes,
      fmt::format("no episode has ended in {} steps, and Monte Carlo returns and n_episodes update "
                  "only on whole ones: give the environment max_steps, or use neither",
                  waited));
  settled_.set(no_update);
}

void Diagnosis::check_entropy(double entropy) {
  if (!first_entropy_) first_entropy_ = entropy;
  // The share that is left: of the entropy of choices, or of a Box's deviation.
  const double left = box_size_ > 0           ? std::exp((entropy - *first_entropy_) / box_size_)
                      : *first_entropy_ > 0.1 ? entropy / *first_entropy_
                                              : 1;
  if (left < 0.5) entropy_ = left < 0.03 ? Entropy::collapsed : Entropy::falling;
  if (left >= 0.03) since_collapse_ = {};
  if (since_collapse_.count < 50) return;

  const double error =
      at_first_.deviation() * std::sqrt(1 / at_first_.count + 1 / since_collapse_.count);
  if (since_collapse_.mean() <= at_first_.mean() + 2 * error) {
    say(collapsed_entropy,
        fmt::format("the policy's entropy has collapsed, and its return is {:.4g}, little or no "
                    "better than "
                    "the {:.4g} that it began with: lower learning_rate, or raise ent_coef",
                    since_collapse_.mean(), at_first_.mean()));
  }
  settled_.set(collapsed_entropy);
}

void Diagnosis::check_values(double size, double largest_return, double unit) {
  // A new network's outputs may be several units, however small the rewards are.
  if (!watches(diverged_values) || size <= 10 * std::max(largest_return, 10 * unit)) return;
  say(diverged_values,
      fmt::format(
          "the values have diverged to about {:.3g} in size, though the rewards allow at "
          "most {:.3g}: lower learning_rate or gamma or, for DQN, raise target_update_interval",
          size, largest_return));
}

void Diagnosis::on_no_update(std::int64_t steps, const std::string& needs) {
  say(no_update, fmt::format("nothing has been learned in {} steps, since the first update waits "
                             "for {}: train for longer, or lower that",
                             steps, needs));
}

}  // namespace canter
