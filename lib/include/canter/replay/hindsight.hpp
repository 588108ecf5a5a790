#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "canter/env/goals.hpp"
#include "canter/replay/transition_store.hpp"

namespace canter {

/// Which of an episode's achieved goals may be taken: those from the step on, its last, or any.
enum class GoalChoice : std::uint8_t { future, final, episode };
constexpr std::array<std::string_view, 3> choices(GoalChoice /*tag*/) {
  return {"future", "final", "episode"};
}

/// Hindsight experience replay (Andrychowicz et al. 2017). It gives some of a minibatch's draws a
/// goal that their own episode achieved, and works their rewards out again. The store is unchanged.
class Hindsight {
 public:
  /// Refuses a spec that has no goals.
  explicit Hindsight(const EnvSpec& spec);

  void set_rewards(GoalRewards rewards) { rewards_ = std::move(rewards); }
  void check_has_rewards() const;
  /// What the function gives for a step that led to this observation.
  Outcome outcome_for(int agent, Observation after);

  /// A copy that desires what it has achieved. It is valid until the next call.
  Observation fulfilled(int agent, Observation observation);

  struct Relabelling {
    GoalChoice choice;
    float share;  ///< of the draws
    int n_steps;  ///< of the longest return
  };
  void relabel(const TransitionStore& store, std::span<const int> slots, const Relabelling& how,
               Rng& rng);

  // Of the last minibatch.
  bool is_relabelled(int draw) const { return draws_[draw].steps > 0; }
  void write_goal(int draw, int agent, ObservationWriter observation) const;
  TransitionStore::Window window(int draw, int n, float gamma, const RewardFilter& filter) const;
  std::span<const Outcome> outcomes() const { return outcomes_; }

 private:
  /// The agents with one pair of spaces.
  struct Block {
    Observations seen;  // one row
    int achieved;       // fields
    int desired;
  };
  struct Draw {
    int first = 0;  // among the rows
    int steps = 0;
    bool terminated = false;  // its last step, in fact. A row for its own goal then follows.
  };

  Block& block_of(int agent) { return blocks_[block_numbers_[agent]]; }
  void add_row(int slot, const Block& block, std::span<const double> desired);
  void read_goal(const Block& block, int field);
  void compute();

  std::vector<int> block_numbers_;  // by agent
  std::vector<Block> blocks_;
  Index goal_size_ = 0;
  GoalRewards rewards_;
  std::vector<Draw> draws_;
  std::vector<double> goal_;

  // A row for each step whose reward is wanted.
  std::vector<int> slots_;
  std::vector<double> achieved_;
  std::vector<double> desired_;
  std::vector<Outcome> outcomes_;
};

}  // namespace canter
