#pragma once

#include <bitset>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"
#include "canter/policy/range_guard.hpp"

namespace canter {

// clang-format off
#define CANTER_DIAGNOSIS_OPTIONS(option)                                                           \
  option(bool, diagnose, true, any_value,                                                          \
         "Warns, once for each, of wild readings and of known causes of not learning.")
// clang-format on

/// Watches a run for the known causes of not learning, and has a sentence for each, once. It
/// changes nothing in the run, so it is in no checkpoint.
class Diagnosis {
 public:
  Diagnosis(const EnvSpec& spec, bool is_on);

  void on_act(const Batch& batch, std::span<const int> rows, const Actions& actions);
  void on_step(const Batch& batch);
  void on_wild_observation(const WildReading& wild);
  void on_wild_reward(const WildReading& wild);

  // These ask for less evidence when training `is_ending` than while it may still turn up.
  void check_rewards(std::optional<double> only_reward, bool is_ending);
  /// From now on the learner's rewards hold a bonus, so this watches the environment's own.
  void on_curiosity(double only_reward) { only_reward_ = only_reward; }
  /// For a learner that waits for whole episodes.
  void check_episodes_end(bool is_ending);

  /// Whether `check_entropy` is still to be given the entropy that the run began with.
  bool awaits_first_entropy() const { return !first_entropy_; }
  void check_entropy(double entropy);
  /// Takes the size of the values, and the most that it should be, in the environment's units.
  void check_values(double size, double largest_return, double unit);
  /// `needs` says what the first update waits for.
  void on_no_update(std::int64_t steps, const std::string& needs);

  /// Those that have come up since the last call.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  enum Cause : std::uint8_t {
    wild_observation,
    wild_reward,
    equal_rewards,
    constant_observations,
    endless_episodes,
    pinned_actions,
    collapsed_entropy,
    diverged_values,
    no_update,
    n_causes,
  };

  struct Returns {
    double count = 0;
    double origin = 0;
    double sum = 0;  // about the origin
    double squares = 0;

    void add(double value);
    double mean() const { return origin + sum / count; }
    double deviation() const {
      return std::sqrt(std::max(0.0, squares * count - sum * sum)) / count;
    }
  };

  /// What is watched of the agents with one pair of spaces.
  struct Block {
    std::optional<Observations> first_observation{};
    std::vector<int> at_bounds{};  // for each number of a Box
    int actions = 0;               // that those are out of
  };

  bool watches(Cause cause) const { return !settled_[cause]; }
  void say(Cause cause, std::string sentence);
  void watch_observation(Block& block, Observation observation);
  void watch_action(Block& block, const std::string& agent, const ActionLayout& layout,
                    Action action);

  std::bitset<n_causes> settled_;  // said, ruled out or turned off
  std::vector<std::string> warnings_;
  std::vector<Block> blocks_;
  int n_envs_;
  double box_size_;  // the ranges in the first agent's actions

  std::int64_t steps_ = 0;
  std::int64_t steps_at_last_ending_ = 0;
  std::vector<double> running_returns_;  // by environment
  std::optional<double> only_reward_;    // from becoming curious until a goal is met
  std::optional<double> first_entropy_;
  enum class Entropy : std::uint8_t { high, falling, collapsed } entropy_ = Entropy::high;
  Returns at_first_;
  Returns since_collapse_;
};

}  // namespace canter
