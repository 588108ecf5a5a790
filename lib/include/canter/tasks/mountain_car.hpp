#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Rock a weak car out of a valley (Moore 1990), as Gymnasium's MountainCar-v0.
class MountainCar final : public Env {
 public:
  MountainCar()
      : Env({.observation = Space::box({-1.2F, -0.07F}, {0.6F, 0.07F}),
             .action = Space::discrete(3),
             .max_steps = 200}) {}

  void reset() override { state_ = {rng().uniform(-0.6, -0.4), 0}; }

  Outcome step(Action action) override {
    constexpr double force = 0.001, gravity = 0.0025, left_wall = -1.2;
    auto& [position, velocity] = state_;
    velocity += (action.choice() - 1) * force - gravity * std::cos(3 * position);
    velocity = std::clamp(velocity, -0.07, 0.07);
    position = std::clamp(position + velocity, left_wall, 0.6);
    if (position == left_wall) velocity = std::max(velocity, 0.0);
    return {.reward = -1, .terminated = position >= 0.5 && velocity >= 0};
  }

  void observe(ObservationWriter out) const override { out.set(state_); }

  bool persist(const Archive& archive) override {
    archive("state", state_);
    return true;
  }

 private:
  std::array<double, 2> state_{};
};

}  // namespace canter::tasks
