#include "canter/tasks/cartpole.hpp"

namespace canter::tasks {

CartPole::CartPole()
    : Env({.observation = Space::box({-4.8F, -unbounded, -2 * max_angle, -unbounded},
                                     {4.8F, unbounded, 2 * max_angle, unbounded}),
           .action = Space::discrete(2),
           .max_steps = 500}) {}

Outcome CartPole::step(Action action) {
  constexpr double gravity = 9.8, pole_mass = 0.1, total_mass = 1.1, half_length = 0.5;
  constexpr double dt = 0.02;
  auto& [x, speed, angle, spin] = state_;
  const double force = action.choice() == 1 ? 10 : -10;
  const double sin = std::sin(angle);
  const double cos = std::cos(angle);
  const double push = (force + pole_mass * half_length * spin * spin * sin) / total_mass;
  const double spin_rate =
      (gravity * sin - cos * push) / (half_length * (4.0 / 3 - pole_mass * cos * cos / total_mass));
  const double acceleration = push - pole_mass * half_length * spin_rate * cos / total_mass;
  x += dt * speed;
  speed += dt * acceleration;
  angle += dt * spin;
  spin += dt * spin_rate;
  return {.reward = 1, .terminated = std::abs(x) > 2.4 || std::abs(angle) > max_angle};
}

bool CartPole::persist(const Archive& archive) {
  archive("state", state_);
  return true;
}

}  // namespace canter::tasks
