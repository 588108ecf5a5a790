#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "canter/core/schedule.hpp"
#include "canter/env/actions.hpp"

namespace canter {

/// How a learner departs from its policy while it trains.
struct Exploration {
  std::int64_t random_steps = 0;  ///< its actions are uniform until the run has so many
  Schedule epsilon{};             ///< as NeuralPolicy::explore takes it
};

/// What a behaviour policy, an older copy of a learner's, did in the rows of a batch.
struct Behavior {
  explicit Behavior(const EnvSpec& spec) : actions(spec), log_probs(spec.rows()) {
    Index widest = 0;
    for (int agent = 0; agent < spec.n_agents(); ++agent)
      widest = std::max(widest, actions.layout(agent).size());
    samples = Tensor(DType::float32, {spec.rows(), widest});
  }

  Actions actions;
  // Only an actor-critic writes these: each action as it was sampled, and how likely that was.
  Tensor samples;
  std::vector<float> log_probs;
};

}  // namespace canter
