#pragma once

#include "canter/env/vec_env.hpp"

namespace canter {

/// Stands in for environments where there is only a data set, so that `train` with no steps
/// pretrains on that, with callbacks and checkpoints.
class SpacesOnly final : public VecEnv {
 public:
  using VecEnv::VecEnv;

 private:
  void reset_envs(std::uint64_t /*seed*/, Batch& /*batch*/) override {
    fail(
        "spaces or a data set cannot be played in: give an environment to evaluate or to train in. "
        "To learn from a data set alone, train for 0 steps");
  }
  void step_envs(const Actions& /*actions*/, Batch& batch) override { reset_envs(0, batch); }
};

}  // namespace canter
