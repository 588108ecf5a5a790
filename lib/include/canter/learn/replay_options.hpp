#pragma once

#include "canter/core/options.hpp"
#include "canter/replay/hindsight.hpp"

// Options that every learner from replay has.
// clang-format off
#define CANTER_PRIORITY_OPTIONS(option)                                                            \
  option(bool, prioritized, false, any_value, "Samples transitions by their TD errors.")           \
  option(float, priority_alpha, 0.4F, between(0, 1), "The power of an error that is its priority.")\
  option(Schedule, priority_beta, 0.6, between(0, 1), "How much of that bias is corrected.")       \
  option(InUnits<1e-3F>, priority_epsilon, {}, positive,                                           \
         "Added to the error of its own transition. By default 0.001 typical rewards.")            \
  option(InUnits<1.0F>, demo_priority_epsilon, {}, positive,                                       \
         "Added to the error of a demonstration. By default 1 typical reward.")

#define CANTER_HINDSIGHT_OPTIONS(option)                                                           \
  option(std::optional<GoalChoice>, hindsight, std::nullopt, any_value,                            \
         "Also trains toward goals that an episode achieved: later, at its end, or at any step.")  \
  option(int, n_sampled_goal, 4, between(1, 1e6),                                                  \
         "With `hindsight`, the rows with such a goal for each row that keeps its own.")
// clang-format on
