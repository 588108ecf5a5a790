#pragma once

#include <algorithm>
#include <climits>
#include <cmath>

#include "canter/core/statistics.hpp"
#include "canter/learn/experience.hpp"

// What an update reports of the rollouts that it trained on.

namespace canter {

/// In the networks' units.
struct RolloutMeans {
  double advantage = 0;  ///< before any standardising
  double value_size = 0;
  double surprise = 0;  ///< -log pi(a | s), which estimates the entropy that it was played with

  static RolloutMeans of(Experience& experience) {
    RolloutMeans sums;
    double count = 0;
    experience.for_each_rollout([&](Rollout& rollout) {
      const auto returns = rollout.samples.returns.values<float>();
      const auto values = rollout.samples.values.values<float>();
      const auto log_probs = rollout.samples.log_probs.values<float>();
      for (const int slot : rollout.ready()) {
        sums.advantage += returns[slot] - values[slot];
        sums.value_size += std::abs(values[slot]);
        sums.surprise -= log_probs[slot];
      }
      count += static_cast<double>(rollout.ready().size());
    });
    count = std::max(1.0, count);
    return {.advantage = sums.advantage / count,
            .value_size = sums.value_size / count,
            .surprise = sums.surprise / count};
  }
};

/// The first choice and one past the last, if all agents act in Discretes that a histogram can
/// show. If not, they are equal.
inline std::pair<int, int> countable_choices(const EnvSpec& spec) {
  int low = INT_MAX;
  int high = INT_MIN;
  for (const auto& [name, observation, action] : spec.agents) {
    if (action.kind() != Space::Kind::discrete) return {};
    low = std::min(low, action.starts()[0]);
    high = std::max(high, action.starts()[0] + action.counts()[0]);
  }
  return Index{high} - low <= 1024 ? std::pair(low, high) : std::pair(0, 0);
}

/// How often each action was taken, and how likely those taken were.
inline void count_actions(Experience& experience, const NeuralPolicy& policy, Histogram& taken,
                          Histogram& likelihood) {
  for (int group = 0; group < policy.n_groups(); ++group) {
    Rollout& rollout = experience.rollout(group);
    const double start = policy.networks(group).action.starts()[0];
    const auto actions = rollout.samples.actions.values<float>();
    const auto log_probs = rollout.samples.log_probs.values<float>();
    for (const int slot : rollout.ready()) {
      taken.add(start + actions[slot]);
      likelihood.add(std::exp(log_probs[slot]));
    }
  }
}

}  // namespace canter
