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
  CANTER_OPTIONS(CANTER_SPREAD_OPTIONS)

  std::vector<int> group_of_each_agent() const {
    if (groups) return *groups;
    std::vector<int> all;
    for (int group = 0; const int size : sizes) all.insert(all.end(), size, group++);
    return all;
  }
};

/// Blind-particle spread (Christianos et al. 2021). Each agent must reach its group's landmark, and
/// is never told which that is, so agents that share a network must be of one group.
///
/// An agent sees its velocity, its position and each landmark's offset. The global state is every
/// agent's velocity and position, then the landmarks.
class Spread final : public MultiAgentEnv {
 public:
  using Options = SpreadOptions;

  explicit Spread(const Options& options = {})
      : Spread(checked(options).group_of_each_agent(), options) {}

  void reset() override {
    const auto draw = [&](double reach) {
      return static_cast<float>(rng().uniform(-reach, reach));
    };
    for (Index agent = 0; agent < std::ssize(groups_); ++agent) {
      velocity(agent) = 0;
      for (float& coordinate : position(agent)) coordinate = draw(1);
    }
    for (float& coordinate : std::span(state_).last(2 * n_landmarks_)) coordinate = draw(3);
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    constexpr float dt = 0.1F, damping = 0.75F;
    constexpr std::array<std::array<float, 2>, 5> forces{
        {{0, 0}, {-5, 0}, {5, 0}, {0, -5}, {0, 5}}};
    for (int agent = 0; agent < std::ssize(groups_); ++agent) {
      velocity(agent) =
          damping * velocity(agent) + dt * ConstPoint(forces.at(actions[agent].choice()).data());
      position(agent) += dt * velocity(agent);
      outcomes[agent].reward =
          -0.5F * (position(agent) - landmark(one_goal_ ? 0 : groups_[agent])).matrix().norm();
    }
  }

  void observe(int agent, ObservationWriter out) const override {
    VectorView seen = out.values();
    const int* place = &places_[groups_[agent] * seen.size()];
    const float* own = &state_[4 * Index{agent}];
    for (int i = 0; i < 4; ++i) seen[*place++] = own[i];
    for (Index i = 0; i < n_landmarks_; ++i) {
      seen[*place++] = landmark(i)[0] - own[2];
      seen[*place++] = landmark(i)[1] - own[3];
    }
  }

  void observe_state(ObservationWriter out) const override {
    std::ranges::copy(state_, out.values().data());
  }

  bool persist(const Archive& archive) override {
    archive("state", state_);
    return true;
  }

 private:
  using Point = Eigen::Map<Eigen::Array2f>;
  using ConstPoint = Eigen::Map<const Eigen::Array2f>;

  Spread(std::vector<int> groups, const Options& options)
      : MultiAgentEnv(spec_for(groups)),
        groups_(std::move(groups)),
        n_landmarks_(std::ranges::max(groups_) + 1),
        one_goal_(options.one_goal),
        state_(spec().state->size()) {
    std::vector<int> order(spec().agents[0].observation.size());
    for (Index group = 0; group < n_landmarks_; ++group) {
      std::iota(order.begin(), order.end(), 0);
      if (options.permuted)
        Rng(group).shuffle(order);  // the same in every environment and every run
      places_.insert(places_.end(), order.begin(), order.end());
    }
  }

  static EnvSpec spec_for(const std::vector<int>& groups) {
    if (groups.empty()) fail("spread needs at least one agent");
    const Index landmarks = std::ranges::max(groups) + 1;
    const Space observation = Space::box(-unbounded, unbounded, {4 + 2 * landmarks});
    const Space action = Space::discrete(5);
    EnvSpec spec{
        .agents = {},
        .state = Space::box(-unbounded, unbounded, {4 * std::ssize(groups) + 2 * landmarks}),
        .max_steps = 50};
    for (std::size_t i = 0; i < groups.size(); ++i) {
      spec.agents.push_back(
          {.name = fmt::format("agent_{}", i), .observation = observation, .action = action});
    }
    return spec;
  }

  Point velocity(Index agent) { return Point(&state_[4 * agent]); }
  Point position(Index agent) { return Point(&state_[4 * agent + 2]); }
  ConstPoint landmark(Index group) const {
    return ConstPoint(&state_[4 * groups_.size() + 2 * group]);
  }

  std::vector<int> groups_;
  Index n_landmarks_;
  bool one_goal_;
  std::vector<float> state_;
  std::vector<int> places_;  // for each group, where each number of the observation goes
};

}  // namespace canter::tasks
