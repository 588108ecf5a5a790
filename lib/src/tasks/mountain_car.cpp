#include "canter/tasks/mountain_car.hpp"

namespace canter::tasks {

MountainCar::MountainCar()
    : Env({.observation = Space::box({-1.2F, -0.07F}, {0.6F, 0.07F}),
           .action = Space::discrete(3),
           .max_steps = 200}) {}

Outcome MountainCar::step(Action action) {
  constexpr double force = 0.001, gravity = 0.0025, left_wall = -1.2;
  auto& [position, velocity] = state_;
  velocity += (action.choice() - 1) * force - gravity * std::cos(3 * position);
  velocity = std::clamp(velocity, -0.07, 0.07);
  position = std::clamp(position + velocity, left_wall, 0.6);
  if (position == left_wall) velocity = std::max(velocity, 0.0);
  return {.reward = -1, .terminated = position >= 0.5 && velocity >= 0};
}

bool MountainCar::persist(const Archive& archive) {
  archive("state", state_);
  return true;
}

}  // namespace canter::tasks
