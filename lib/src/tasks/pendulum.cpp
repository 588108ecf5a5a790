#include "canter/tasks/pendulum.hpp"

namespace canter::tasks {

Pendulum::Pendulum()
    : Env({.observation = Space::box({-1, -1, -max_spin}, {1, 1, max_spin}),
           .action = Space::box(-max_torque, max_torque, {1}),
           .max_steps = 200}) {}

void Pendulum::reset() {
  angle_ = rng().uniform(-pi, pi);
  spin_ = rng().uniform(-1, 1);
  resolve_angle();
}

Outcome Pendulum::step(Action action) {
  constexpr double gravity = 10, dt = 0.05;
  const double torque = std::clamp<double>(action.values()[0], -max_torque, max_torque);
  const double cost = angle_ * angle_ + 0.1 * spin_ * spin_ + 0.001 * torque * torque;
  spin_ = std::clamp<double>(spin_ + (1.5 * gravity * sin_ + 3 * torque) * dt, -max_spin, max_spin);
  angle_ += spin_ * dt;
  resolve_angle();
  return {.reward = -cost};
}

bool Pendulum::persist(const Archive& archive) {
  std::array state{angle_, spin_};
  archive("state", state);
  angle_ = state[0];
  spin_ = state[1];
  resolve_angle();
  return true;
}

void Pendulum::resolve_angle() {
  if (std::abs(angle_) > pi) angle_ = std::remainder(angle_, 2 * pi);
  sin_ = std::sin(angle_);
  cos_ = std::cos(angle_);
}

}  // namespace canter::tasks
