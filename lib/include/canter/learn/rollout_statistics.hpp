#pragma once

#include <algorithm>
#include <cmath>

#include "canter/core/statistics.hpp"
#include "canter/learn/experience.hpp"

// What an update reports of the rollouts that it trained on.

namespace canter {

/// Before any standardising.
inline double mean_advantage(Experience& experience) {
  double sum = 0;
  double count = 0;
  experience.for_each_rollout([&](Rollout& rollout) {
    const auto returns = rollout.samples.returns.values<float>();
    const auto values = rollout.samples.values.values<float>();
    for (const int slot : rollout.ready()) sum += returns[slot] - values[slot];
    count += static_cast<double>(rollout.ready().size());
  });
  return sum / std::max(1.0, count);
}

/// The most choices that an agent has, if all act in a Discrete that a histogram can show; else 0.
inline int countable_choices(const EnvSpec& spec) {
  int most = 0;
  for (const auto& [name, observation, action] : spec.agents) {
    if (action.kind() != Space::Kind::discrete || action.choices() > 1024) return 0;
    most = std::max(most, action.counts()[0]);
  }
  return most;
}

/// How often each action was taken, and how likely those taken were.
inline void count_actions(Experience& experience, int choices, Histogram& taken,
                          Histogram& likelihood) {
  taken.high = choices;
  taken.counts.assign(choices, 0);
  likelihood.counts.assign(10, 0);
  experience.for_each_rollout([&](Rollout& rollout) {
    const auto actions = rollout.samples.actions.values<float>();
    const auto log_probs = rollout.samples.log_probs.values<float>();
    for (const int slot : rollout.ready()) {
      ++taken.counts[static_cast<int>(actions[slot])];
      likelihood.add(std::exp(log_probs[slot]));
    }
  });
}

}  // namespace canter
