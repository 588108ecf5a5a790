#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Balance a pole on a cart (Barto, Sutton and Anderson 1983), as Gymnasium's CartPole-v1.
class CartPole final : public Env {
 public:
  CartPole()
      : Env({.observation = Space::box({-4.8F, -unbounded, -2 * max_angle, -unbounded},
                                       {4.8F, unbounded, 2 * max_angle, unbounded}),
             .action = Space::discrete(2),
             .max_steps = 500}) {}

  void reset() override {
    for (double& value : state_) value = rng().uniform(-0.05, 0.05);
  }

  Outcome step(Action action) override {
    constexpr double gravity = 9.8, pole_mass = 0.1, total_mass = 1.1, half_length = 0.5;
    constexpr double dt = 0.02;
    auto& [x, speed, angle, spin] = state_;
    const double force = action.choice() == 1 ? 10 : -10;
    const double sin = std::sin(angle);
    const double cos = std::cos(angle);
    const double push = (force + pole_mass * half_length * spin * spin * sin) / total_mass;
    const double spin_rate = (gravity * sin - cos * push) /
                             (half_length * (4.0 / 3 - pole_mass * cos * cos / total_mass));
    const double acceleration = push - pole_mass * half_length * spin_rate * cos / total_mass;
    x += dt * speed;
    speed += dt * acceleration;
    angle += dt * spin;
    spin += dt * spin_rate;
    return {.reward = 1, .terminated = std::abs(x) > 2.4 || std::abs(angle) > max_angle};
  }

  void observe(ObservationWriter out) const override { out.set(state_); }

  bool persist(const Archive& archive) override {
    archive("state", state_);
    return true;
  }

 private:
  static constexpr double max_angle = 12 * std::numbers::pi / 180;

  std::array<double, 4> state_{};
};

}  // namespace canter::tasks
