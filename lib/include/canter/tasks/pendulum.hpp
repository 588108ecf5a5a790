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
  Pendulum();

  void reset() override;

  Outcome step(Action action) override;

  void observe(ObservationWriter out) const override { out.set({cos_, sin_, spin_}); }

  bool persist(const Archive& archive) override;

 private:
  static constexpr double pi = std::numbers::pi;
  static constexpr float max_spin = 8, max_torque = 2;

  /// Wraps the angle to [-pi, pi], and takes the one sine and cosine that a step needs.
  void resolve_angle();

  double angle_ = 0;  // from upright
  double spin_ = 0;
  double sin_ = 0;
  double cos_ = 1;
};

}  // namespace canter::tasks
