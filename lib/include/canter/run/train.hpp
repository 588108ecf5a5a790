#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <span>

#include "canter/core/options.hpp"
#include "canter/run/callback.hpp"

namespace canter {

// clang-format off
#define CANTER_TRAIN_OPTIONS(option)                                                               \
  option(std::int64_t, steps, 100'000, between(0, 1e18), "Environment steps to train for.")        \
  option(std::optional<std::int64_t>, until, std::nullopt, between(0, 1e18),                       \
         "In place of `steps`: trains until the run has so many, as a resumed one should.")
// clang-format on

struct TrainOptions {
  CANTER_LAZY_OPTIONS(CANTER_TRAIN_OPTIONS)
};

/// Steps the learner and the environments, and returns the final `Run::report()`. A later call
/// carries on, so that N steps and N more are the same as 2N. It starts new episodes if an
/// environment has thrown, the learner has refused what it gave, or another has stepped it since.
NamedNumbers train(Learner& learner, VecEnv& envs, const TrainOptions& options,
                   std::span<Callback* const> all_callbacks);

template <class... Callbacks>
  requires(std::derived_from<std::remove_reference_t<Callbacks>, Callback> && ...)
NamedNumbers train(Learner& learner, VecEnv& envs, const TrainOptions& options,
                   Callbacks&&... callbacks) {
  const std::array<Callback*, sizeof...(Callbacks)> all{&callbacks...};
  return train(learner, envs, options, std::span<Callback* const>(all));
}

}  // namespace canter
