#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Balance a pole on a cart (Barto, Sutton and Anderson 1983), as Gymnasium's CartPole-v1.
class CartPole final : public Env {
 public:
  CartPole();

  void reset() override {
    for (double& value : state_) value = rng().uniform(-0.05, 0.05);
  }

  Outcome step(Action action) override;

  void observe(ObservationWriter out) const override { out.set(state_); }

  bool persist(const Archive& archive) override;

 private:
  static constexpr double max_angle = 12 * std::numbers::pi / 180;

  std::array<double, 4> state_{};
};

}  // namespace canter::tasks
