#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "canter/env/env.hpp"

namespace canter::tasks {

/// Rock a weak car out of a valley (Moore 1990), as Gymnasium's MountainCar-v0.
class MountainCar final : public Env {
 public:
  MountainCar();

  void reset() override { state_ = {rng().uniform(-0.6, -0.4), 0}; }

  Outcome step(Action action) override;

  void observe(ObservationWriter out) const override { out.set(state_); }

  bool persist(const Archive& archive) override;

 private:
  std::array<double, 2> state_{};
};

}  // namespace canter::tasks
