#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "canter/core/named_numbers.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/observation.hpp"
#include "canter/env/spec.hpp"

namespace canter {

/// What a step did to one agent.
struct Outcome {
  double reward = 0;
  bool terminated = false;  ///< the episode reached an ending, after which nothing is earned
  bool truncated = false;   ///< the episode was cut off, and could have gone on

  bool ended() const { return terminated || truncated; }
};

/// Which of a row's two observations: the one to act on, or the last of an episode that just ended.
enum class Moment : std::uint8_t { current, final };

/// If set, what stands for the observations of a batch's rows: a frozen encoder's features.
using StandIn = std::function<Observation(int row, Moment moment)>;

/// One step of every environment, a row per (environment, agent). One agent, agents that move at
/// once and players who take turns differ only in which rows must act.
///
/// A VecEnv fills it, or a caller who owns the loop does, in this order: `next_step`; `report` for
/// each row; `write_final` for each row that was truncated; `end_episode` for each environment that
/// restarts; `request_action` for each row that must act.
class Batch {
 public:
  /// Tells a batch and its copies from any other.
  using Origin = std::shared_ptr<const char>;

  explicit Batch(EnvSpec spec);

  const EnvSpec& spec() const { return spec_; }
  const Layout& layout() const { return layout_; }
  std::uint32_t fingerprint() const { return fingerprint_; }
  int rows() const { return static_cast<int>(flags_.size()); }
  int row(int env, int agent) const { return env * spec_.n_agents() + agent; }

  bool must_act(int row) const { return has(row, acts); }
  /// Whether the action that is due is the agent's first in its episode.
  bool is_first(int row) const { return has(row, first); }
  /// Whether the agent has been asked to act in an episode that has not ended.
  bool is_live(int row) const { return has(row, live); }
  /// Earned in this step, whether or not the agent moved.
  float reward(int row) const { return static_cast<float>(rewards_[row]); }
  double exact_reward(int row) const { return rewards_[row]; }
  bool terminated(int row) const { return has(row, ended_by_termination); }
  /// False if the row also terminated.
  bool truncated(int row) const { return has(row, ended_by_truncation); }
  bool ended(int row) const { return has(row, ended_by_termination | ended_by_truncation); }

  /// Whether `write_final` has been called for the row in this step.
  bool has_final(int row) const { return has(row, wrote_final); }

  /// Valid where the row must act (current) or has just ended (final).
  Observation observation(int row, Moment moment = Moment::current) const {
    return {observations_[slot(layout_[row].block, moment)], layout_[row].index};
  }
  /// The row's observation at the moment of another agent's, unless its agent is absent then.
  std::optional<Observation> observation_beside(int row, Moment moment) const;
  /// The global state, if the spec has one. It is final where a row has just ended.
  Observation state(int env, Moment moment = Moment::current) const {
    return {states_.at(slot(0, moment)), env};
  }
  const NamedNumbers& info(int env) const { return infos_[env]; }
  /// False before the first step, and for an environment that spent this step on restarting.
  bool stepped(int env) const { return (env_flags_[env] & took_step) != 0; }
  /// Whether the environment's episode ended, for all its agents, in this step.
  bool episode_ended(int env) const { return (env_flags_[env] & restarted) != 0; }
  /// Whether every episode is only beginning, as after a reset.
  bool is_fresh() const;
  /// The same for one environment.
  bool is_fresh(int env) const;
  /// Whether its environments step at their own times, so that a step of all of them together
  /// takes many calls of `next_step`.
  bool is_staggered() const { return is_staggered_; }
  const Origin& origin() const { return origin_; }
  /// How many times `next_step` has been called.
  std::int64_t serial() const { return step_; }
  /// How many environments stepped.
  int steps() const { return stepped_; }

  /// Makes it a stranger to the learners that have seen it.
  void renew_origin() { origin_ = std::make_shared<char>(); }
  /// Forgets every episode under way.
  void restart() { begin(0, 0); }
  /// Forgets one row's, and any request for its action.
  void abandon(int row) {
    check_row(row);
    flags_[row] &= static_cast<std::uint8_t>(~(acts | first | live));
  }
  void set_staggered(bool is_staggered) { is_staggered_ = is_staggered; }
  /// Copies the step that another batch with the same spec holds, but not its infos. It does not
  /// allocate.
  void copy_step(const Batch& other);
  /// Clears the last step's rewards, endings and requests.
  void next_step() {
    ++step_;
    begin(live, took_step);
  }
  void report(int row, const Outcome& outcome) {
    check_row(row);
    rewards_[row] = outcome.reward;
    if (!outcome.ended()) return;
    if (must_act(row))
      fail("an ending must be reported after next_step, and before request_action ({})",
           where(row));
    flags_[row] = (flags_[row] & wrote_final) |
                  (outcome.terminated ? ended_by_termination : ended_by_truncation);
    if (spec_.n_agents() == 1) end_episode(row);
  }
  ObservationWriter write_final(int row) {
    check_row(row);
    flags_[row] |= wrote_final;
    return writer(row, Moment::final);
  }
  /// Implied by an ending where there is one agent.
  void end_episode(int env) { env_flags_.at(env) |= restarted; }
  ObservationWriter request_action(int row) {
    check_row(row);
    if (!is_live(row)) flags_[row] |= first;
    flags_[row] |= acts | live;
    return writer(row, Moment::current);
  }
  ObservationWriter write_state(int env, Moment moment = Moment::current) {
    return {states_.at(slot(0, moment)), env};
  }
  NamedNumbers& info(int env) { return infos_[env]; }
  /// Says that an environment took no step this time.
  void skip(int env) {
    stepped_ -= stepped(env) ? 1 : 0;
    env_flags_[env] = 0;
  }

  /// Throws unless the row's observation is usable and, if it is to be acted on, some action is
  /// legal.
  void check(int row, Moment moment = Moment::current) const {
    if (moment == Moment::final && !has(row, wrote_final))
      fail("{} needs its last observation, from write_final ({})",
           terminated(row) ? "with hindsight, every episode" : "a truncated episode", where(row));
    const Observation seen = observation(row, moment);
    if (!seen.table().is_usable(seen.row())) {
      seen.table().fail_unusable(seen.row(), "the observation", where(row));
    }
    if (spec_.masked && moment == Moment::current) check_mask(row);
  }
  /// Its reward, and its final observation if it was truncated.
  void check_outcome(int row) const {
    check_reward(row);
    if (truncated(row)) check(row, Moment::final);
  }
  void check_state(int env, Moment moment = Moment::current) const;
  /// Throws unless the action is in the row's space and legal. A Box's bounds are not enforced.
  void check_action(int row, Action action) const {
    canter::check_action(layout_.actions(row), action, observation(row).mask(),
                         [&] { return where(row); });
  }

  void check_reward(int row) const {
    if (is_finite(reward(row))) return;
    fail<NumericError>("the reward is {} ({})", describe_nonfinite(reward(row)), where(row));
  }
  /// "environment 3, agent 'red', step 120", for messages.
  std::string where(int row) const;

  void persist(const Archive& archive);

 private:
  static constexpr unsigned acts = 1, first = 2, live = 4;
  static constexpr unsigned ended_by_termination = 8, ended_by_truncation = 16, wrote_final = 32;
  static constexpr unsigned took_step = 1, restarted = 2;

  static std::size_t slot(int block, Moment moment) {
    return 2 * static_cast<std::size_t>(block) + static_cast<std::size_t>(moment);
  }
  static bool goes_on(unsigned flags) { return (flags & (live | first)) == live; }
  bool has(int row, unsigned flags) const { return (flags_[row] & flags) != 0; }

  void check_row(int row) const {
    if (row < 0 || row >= rows()) fail("a batch of {} rows has no row {}", rows(), row);
  }

  void begin(unsigned kept_flags, unsigned env_flags);

  ObservationWriter writer(int row, Moment moment);

  void check_mask(int row) const;

  EnvSpec spec_;
  Layout layout_;
  std::uint32_t fingerprint_;
  std::vector<Observations> observations_;
  std::vector<Observations> states_;
  std::vector<double> rewards_;
  std::vector<std::uint8_t> flags_;
  std::vector<std::uint8_t> env_flags_;
  std::vector<NamedNumbers> infos_;
  Origin origin_ = std::make_shared<char>();
  std::int64_t step_ = 0;
  int stepped_ = 0;
  bool is_staggered_ = false;
};

}  // namespace canter
