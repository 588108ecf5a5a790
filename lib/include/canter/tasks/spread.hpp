#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/env/env.hpp"

namespace canter::tasks {

// clang-format off
#define CANTER_SPREAD_OPTIONS(option)                                                              \
  option(std::vector<int>, sizes, (std::vector{5, 5, 5}), between(1, 10'000),                      \
         "How many agents each group has, in order.")                                              \
  option(std::optional<std::vector<int>>, groups, std::nullopt, between(0, 9'999),                 \
         "Each agent's group, from 0, in place of `sizes`.")                                       \
  option(bool, permuted, false, any_value,                                                         \
         "The harder form: each group sees its observation in a fixed order of its own.")      \
  option(bool, one_goal, false, any_value,                                                         \
         "Every group is paid for the first landmark, so only `permuted` sets them apart.")
// clang-format on

struct SpreadOptions {
  CANTER_LAZY_OPTIONS(CANTER_SPREAD_OPTIONS)

  std::vector<int> group_of_each_agent() const;
};

/// Blind-particle spread (Christianos et al. 2021). Each agent must reach its group's landmark, and
/// is never told which that is, so agents that share a network must be of one group.
///
/// An agent sees its velocity, its position and each landmark's offset. The global state is every
/// agent's velocity and position, then the landmarks.
class Spread final : public MultiAgentEnv {
 public:
  using Options = SpreadOptions;

  explicit Spread(const Options& options = {});

  void reset() override;

  void step(JointAction actions, std::span<Outcome> outcomes) override;

  void observe(int agent, ObservationWriter out) const override;

  void observe_state(ObservationWriter out) const override;

  bool persist(const Archive& archive) override;

 private:
  using Point = Eigen::Map<Eigen::Array2f>;
  using ConstPoint = Eigen::Map<const Eigen::Array2f>;

  Spread(std::vector<int> groups, const Options& options);

  static EnvSpec spec_for(const std::vector<int>& groups);

  Point velocity(Index agent);
  Point position(Index agent);
  ConstPoint landmark(Index group) const;

  std::vector<int> groups_;
  Index n_landmarks_;
  bool one_goal_;
  std::vector<float> state_;
  std::vector<int> places_;  // for each group, where each number of the observation goes
};

}  // namespace canter::tasks
