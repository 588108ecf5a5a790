#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Swing a two-link arm above the bar by its elbow alone (Sutton 1996), as Gymnasium's Acrobot-v1.
class Acrobot final : public Env {
 public:
  Acrobot();

  void reset() override {
    for (double& value : state_) value = rng().uniform(-0.1, 0.1);
  }

  Outcome step(Action action) override;

  void observe(ObservationWriter out) const override;

  bool persist(const Archive& archive) override;

 private:
  using State = Eigen::Array4d;
  static constexpr double pi = std::numbers::pi;

  /// The equations of motion, for links of unit mass, length and moment of inertia.
  static State slope(const State& y, double torque);

  std::array<double, 4> state_{};
};

}  // namespace canter::tasks
