#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "canter/policy/actor_critic.hpp"
#include "canter/replay/recorder.hpp"
#include "canter/run/evaluate.hpp"

namespace canter {

// On-policy learners need actions that were sampled, so here that is the default.
#define CANTER_RECORD_OPTIONS(option) CANTER_PLAY_OPTIONS(option, false)

struct RecordOptions {
  CANTER_LAZY_OPTIONS(CANTER_RECORD_OPTIONS)
};

namespace detail {

/// With `keeps_samples`, an action in a Box is written down as it was sampled, before its clipping.
std::vector<Trajectory> record(Policy& policy, VecEnv& envs, RecordOptions options,
                               const std::function<void()>& heartbeat, bool keeps_samples,
                               double slip_rate = 0);

}  // namespace detail

/// Plays as `evaluate` does, but other episodes, and returns a trajectory for each agent that acted
/// in each episode. As in a rollout, an action that A2C or PPO sampled from a Box is kept as it was
/// sampled, which may be outside the bounds: the gradient of a clipped one would be biased.
std::vector<Trajectory> record(Policy& policy, VecEnv& envs, RecordOptions options = {},
                               const std::function<void()>& heartbeat = {});

/// The first environment's, which must be running.
Tensor picture_of(const VecEnv& envs);

/// The first environment's pictures through one episode, as uint8 [frames, height, width, 3]. A
/// longer episode than `max_frames` is played out, but not drawn.
Tensor film(Policy& policy, VecEnv& envs, EvaluateOptions options = {},
            const std::function<void()>& heartbeat = {}, Index max_frames = 2000);

}  // namespace canter
