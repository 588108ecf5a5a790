#include "canter/tasks/acrobot.hpp"

namespace canter::tasks {

Acrobot::Acrobot()
    : Env({.observation =
               Space::box({-1, -1, -1, -1, -4 * pi, -9 * pi}, {1, 1, 1, 1, 4 * pi, 9 * pi}),
           .action = Space::discrete(3),
           .max_steps = 500}) {}

Outcome Acrobot::step(Action action) {
  constexpr double dt = 0.2;
  const double torque = action.choice() - 1;
  // One classical Runge-Kutta step.
  Eigen::Map<State> y(state_.data());
  const State k1 = slope(y, torque);
  const State k2 = slope(y + dt / 2 * k1, torque);
  const State k3 = slope(y + dt / 2 * k2, torque);
  const State k4 = slope(y + dt * k3, torque);
  y += dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);

  auto& [shoulder, elbow, shoulder_spin, elbow_spin] = state_;
  shoulder = std::remainder(shoulder, 2 * pi);
  elbow = std::remainder(elbow, 2 * pi);
  shoulder_spin = std::clamp(shoulder_spin, -4 * pi, 4 * pi);
  elbow_spin = std::clamp(elbow_spin, -9 * pi, 9 * pi);
  const bool above = -std::cos(shoulder) - std::cos(shoulder + elbow) > 1;
  return {.reward = above ? 0.0 : -1.0, .terminated = above};
}

void Acrobot::observe(ObservationWriter out) const {
  const auto& [shoulder, elbow, shoulder_spin, elbow_spin] = state_;
  out.set({std::cos(shoulder), std::sin(shoulder), std::cos(elbow), std::sin(elbow), shoulder_spin,
           elbow_spin});
}

bool Acrobot::persist(const Archive& archive) {
  archive("state", state_);
  return true;
}

Acrobot::State Acrobot::slope(const State& y, double torque) {
  constexpr double gravity = 9.8;
  const double sin = std::sin(y[1]);
  const double cos = std::cos(y[1]);
  const double d1 = 3.5 + cos;
  const double d2 = 1.25 + 0.5 * cos;
  const double phi2 = 0.5 * gravity * std::sin(y[0] + y[1]);
  const double phi1 = 1.5 * gravity * std::sin(y[0]) - (0.5 * y[3] + y[2]) * y[3] * sin + phi2;
  const double elbow =
      (torque + d2 / d1 * phi1 - 0.5 * y[2] * y[2] * sin - phi2) / (1.25 - d2 * d2 / d1);
  return {y[2], y[3], -(d2 * elbow + phi1) / d1, elbow};
}

}  // namespace canter::tasks
