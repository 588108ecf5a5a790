#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Swing a pendulum up with too little torque to lift it, as Gymnasium's Pendulum-v1.
class Pendulum final : public Env {
 public:
  Pendulum()
      : Env({.observation = Space::box({-1, -1, -max_spin}, {1, 1, max_spin}),
             .action = Space::box(-max_torque, max_torque, {1}),
             .max_steps = 200}) {}

  void reset() override {
    angle_ = rng().uniform(-pi, pi);
    spin_ = rng().uniform(-1, 1);
    resolve_angle();
  }

  Outcome step(Action action) override {
    constexpr double gravity = 10, dt = 0.05;
    const double torque = std::clamp<double>(action.values()[0], -max_torque, max_torque);
    const double cost = angle_ * angle_ + 0.1 * spin_ * spin_ + 0.001 * torque * torque;
    spin_ =
        std::clamp<double>(spin_ + (1.5 * gravity * sin_ + 3 * torque) * dt, -max_spin, max_spin);
    angle_ += spin_ * dt;
    resolve_angle();
    return {.reward = -cost};
  }

  void observe(ObservationWriter out) const override { out.set({cos_, sin_, spin_}); }

  bool persist(const Archive& archive) override {
    std::array state{angle_, spin_};
    archive("state", state);
    angle_ = state[0];
    spin_ = state[1];
    resolve_angle();
    return true;
  }

 private:
  static constexpr double pi = std::numbers::pi;
  static constexpr float max_spin = 8, max_torque = 2;

  /// Wraps the angle to [-pi, pi], and takes the one sine and cosine that a step needs.
  void resolve_angle() {
    if (std::abs(angle_) > pi) angle_ = std::remainder(angle_, 2 * pi);
    sin_ = std::sin(angle_);
    cos_ = std::cos(angle_);
  }

  double angle_ = 0;  // from upright
  double spin_ = 0;
  double sin_ = 0;
  double cos_ = 1;
};

}  // namespace canter::tasks
