#pragma once

#include <string>
#include <vector>

#include "canter/core/thread_pool.hpp"
#include "canter/learn/diagnosis.hpp"
#include "canter/learn/seps_options.hpp"
#include "canter/policy/seats.hpp"

namespace canter {

// The options that every built-in learner ends with.
// clang-format off
#define CANTER_LEARNER_OPTIONS(option)                                                             \
  CANTER_SEPS_OPTIONS(option)                                                                      \
  CANTER_POOL_OPTIONS(option)                                                                      \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the weights, the actions and the sampling.")   \
  option(int, threads, 1, between(1, ThreadPool::max_threads),                                     \
         "The threads to compute with. The same seed, threads and CPU give the same weights.")

// These come later in each list, since a struct's fields keep their order in every release.
#define CANTER_MORE_LEARNER_OPTIONS(option)                                                        \
  CANTER_DIAGNOSIS_OPTIONS(option)                                                                 \
  CANTER_MORE_POOL_OPTIONS(option)                                                                 \
  option(int, random_shift, 0, between(0, 10'000),                                                 \
         "In updates, moves each image at random by up to this many pixels each way.")              \
  option(bool, use_symmetries, true, any_value,                                                    \
         "In updates, rearranges each row at random by the symmetries that the environment has.") \
  option(std::optional<int>, max_fan_in, std::nullopt, at_least(1),                                \
         "A layer with more inputs than this takes steps that are smaller in proportion.")         \
  option(std::optional<Schedule>, curiosity, std::nullopt, at_least(0),                            \
         "Pays for new observations: at first, about this many typical rewards in 100 steps.")    \
  option(std::optional<float>, average_weights, std::nullopt, between(0, 1),                       \
         "What you evaluate and save is an average of the weights over about this last share of "  \
         "the run. 0 is none. By default 0.05 for DQN and SAC, and for PPO and A2C in a simple "   \
         "task.")
// clang-format on

// The rules that hold between any learner's options. Each takes them as JSON.

/// `options` with some changed. Priorities then take the place of a share of demonstrations.
Json with_changes(Json options, const Json& changes);

/// Refuses a change of the options that a policy was made with and, if its run `is_under_way`, of
/// those that have taken effect on that.
void check_changes(const Json& options, const Json& changes, const Json& policy_options,
                   bool is_under_way);

/// A sentence for each of the options in `among` that was given, and that the others leave with no
/// effect.
std::vector<std::string> unused_options(const Json& given, const Json& defaults, const Json& among);

}  // namespace canter
