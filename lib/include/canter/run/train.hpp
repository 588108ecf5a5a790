#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <span>

#include "canter/core/options.hpp"
#include "canter/run/callback.hpp"

namespace canter {

#define CANTER_TRAIN_OPTIONS(option) \
  option(std::int64_t, steps, 100'000, between(0, 1e18), "Environment steps to train for.")

struct TrainOptions {
  CANTER_OPTIONS(CANTER_TRAIN_OPTIONS)
};

/// Steps the learner and the environments, and returns the final `Run::report()`. A later call
/// carries on, so that N steps and N more are the same as 2N. If an environment throws, or the
/// learner refuses what it gave, a later call starts new episodes.
inline NamedNumbers train(Learner& learner, VecEnv& envs, const TrainOptions& options,
                          std::span<Callback* const> callbacks) {
  Run run(learner, envs, envs.steps() + checked(options).steps - envs.take_surplus());
  envs.share_threads(learner.threads());
  for (Callback* callback : callbacks) callback->on_start(run);
  learner.catch_up();
  while (run.steps() < run.last_step && !run.stopped()) {
    const std::int64_t updates = learner.updates();
    try {
      learner.observe(envs.step(learner.act(envs.batch())));
    } catch (const Error&) {  // the learner has refused this batch
      envs.abandon();
      throw;
    }
    for (Callback* callback : callbacks) {
      for (const Episode& episode : envs.episodes().just_ended())
        callback->on_episode(run, episode);
      if (learner.updates() != updates) callback->on_update(run);
      callback->on_step(run);
    }
  }
  envs.set_surplus(std::max<std::int64_t>(0, run.steps() - run.last_step));
  for (Callback* callback : callbacks) callback->on_end(run);
  return run.report();
}

template <class... Callbacks>
  requires(std::derived_from<std::remove_reference_t<Callbacks>, Callback> && ...)
NamedNumbers train(Learner& learner, VecEnv& envs, const TrainOptions& options,
                   Callbacks&&... callbacks) {
  const std::array<Callback*, sizeof...(Callbacks)> all{&callbacks...};
  return train(learner, envs, options, std::span<Callback* const>(all));
}

}  // namespace canter
