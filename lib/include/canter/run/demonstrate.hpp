#pragma once

#include <memory>
#include <vector>

#include "canter/env/vectorize.hpp"
#include "canter/env/wrapper.hpp"
#include "canter/replay/demonstrations.hpp"
#include "canter/run/record.hpp"

namespace canter {

/// Demonstrations by any policy: a script, a network, a person. At a `slip_rate` of its steps a
/// random action is taken in its place, so that it also shows how to recover (Laskey et al. 2017).
Demonstrations demonstrate(Policy& expert, VecEnv& envs, const EvaluateOptions& options = {},
                           double slip_rate = 0);

/// An episode as the seed of its environment and its Discrete actions, in the order they were due.
struct Trace {
  std::uint64_t seed = 0;
  std::vector<int> actions;
  std::vector<int> slips{};  ///< the places of those that were mistakes
};

/// Plays each trace again after `env->seed(trace.seed)`. One that merely stops is truncated. One
/// that outlasts its episode has gone another way than it first did, and is refused.
Demonstrations replay_traces(const std::shared_ptr<MultiAgentEnv>& env,
                             std::span<const Trace> traces);

}  // namespace canter
