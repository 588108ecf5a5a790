#include "canter/tasks/spread.hpp"

namespace canter::tasks {

std::vector<int> SpreadOptions::group_of_each_agent() const {
  if (groups) return *groups;
  std::vector<int> all;
  for (int group = 0; const int size : sizes) all.insert(all.end(), size, group++);
  return all;
}

void Spread::reset() {
  const auto draw = [&](double reach) { return static_cast<float>(rng().uniform(-reach, reach)); };
  for (Index agent = 0; agent < std::ssize(groups_); ++agent) {
    velocity(agent) = 0;
    for (float& coordinate : position(agent)) coordinate = draw(1);
  }
  for (float& coordinate : std::span(state_).last(2 * n_landmarks_)) coordinate = draw(3);
}

void Spread::step(JointAction actions, std::span<Outcome> outcomes) {
  constexpr float dt = 0.1F, damping = 0.75F;
  constexpr std::array<std::array<float, 2>, 5> forces{{{0, 0}, {-5, 0}, {5, 0}, {0, -5}, {0, 5}}};
  for (int agent = 0; agent < std::ssize(groups_); ++agent) {
    velocity(agent) =
        damping * velocity(agent) + dt * ConstPoint(forces.at(actions[agent].choice()).data());
    position(agent) += dt * velocity(agent);
    outcomes[agent].reward =
        -0.5F * (position(agent) - landmark(one_goal_ ? 0 : groups_[agent])).matrix().norm();
  }
}

void Spread::observe(int agent, ObservationWriter out) const {
  VectorView seen = out.values();
  const int* place = &places_[groups_[agent] * seen.size()];
  const float* own = &state_[4 * Index{agent}];
  for (int i = 0; i < 4; ++i) seen[*place++] = own[i];
  for (Index i = 0; i < n_landmarks_; ++i) {
    seen[*place++] = landmark(i)[0] - own[2];
    seen[*place++] = landmark(i)[1] - own[3];
  }
}

bool Spread::persist(const Archive& archive) {
  archive("state", state_);
  return true;
}

Spread::Spread(std::vector<int> groups, const Options& options)
    : MultiAgentEnv(spec_for(groups)),
      groups_(std::move(groups)),
      n_landmarks_(std::ranges::max(groups_) + 1),
      one_goal_(options.one_goal),
      state_(spec().state->size()) {
  std::vector<int> order(spec().agents[0].observation.size());
  for (Index group = 0; group < n_landmarks_; ++group) {
    std::iota(order.begin(), order.end(), 0);
    if (options.permuted) Rng(group).shuffle(order);  // the same in every environment and every run
    places_.insert(places_.end(), order.begin(), order.end());
  }
}

EnvSpec Spread::spec_for(const std::vector<int>& groups) {
  if (groups.empty()) fail("spread needs at least one agent");
  const Index landmarks = std::ranges::max(groups) + 1;
  const Space observation = Space::box(-unbounded, unbounded, {4 + 2 * landmarks});
  const Space action = Space::discrete(5);
  EnvSpec spec{.agents = {},
               .state = Space::box(-unbounded, unbounded, {4 * std::ssize(groups) + 2 * landmarks}),
               .max_steps = 50};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    spec.agents.push_back(
        {.name = fmt::format("agent_{}", i), .observation = observation, .action = action});
  }
  return spec;
}

Spread::Spread(const Options& options) : Spread(checked(options).group_of_each_agent(), options) {}

void Spread::observe_state(ObservationWriter out) const {
  std::ranges::copy(state_, out.values().data());
}

Spread::Point Spread::velocity(Index agent) { return Point(&state_[4 * agent]); }

Spread::Point Spread::position(Index agent) { return Point(&state_[4 * agent + 2]); }

Spread::ConstPoint Spread::landmark(Index group) const {
  return ConstPoint(&state_[4 * groups_.size() + 2 * group]);
}

}  // namespace canter::tasks
