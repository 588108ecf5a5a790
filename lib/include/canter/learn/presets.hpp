#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "canter/learn/a2c.hpp"

/// Published settings, as options to start from.
namespace canter::presets {

/// The multi-agent A2C of Christianos et al. 2021, for 8 environments and any sharing.
inline A2COptions multi_agent_a2c() {
  return {.learning_rate = 3e-4,
          .optimizer = OptimizerKind::adam,
          .ent_coef = 0.01,
          .normalize_rewards = false,
          .activation = Activation::relu,
          .normalize_observations = false};
}

/// That, with the paper's own recipe for selective sharing. Canter's default recipe finds the true
/// groups where this one does not: see docs/multi-agent.md.
inline A2COptions seps() {
  A2COptions options = multi_agent_a2c();
  options.sharing = Sharing::selective;
  options.sharing_criterion = SepsCriterion::davies_bouldin;
  options.sharing_restart = true;
  options.sharing_capacity = 6'000'000;  // all of a warm-up with up to 30 agents
  options.sharing_target = SepsTarget::next;
  options.sharing_standardize = false;
  options.sharing_learning_rate = 3e-4F;
  return options;
}

/// Each preset of a learner, by name.
template <class Options>
auto named() {
  using Entry = std::pair<std::string_view, Options>;
  if constexpr (std::is_same_v<Options, A2COptions>) {
    return std::array{Entry("multi_agent_a2c", multi_agent_a2c()), Entry("seps", seps())};
  } else {
    return std::array<Entry, 0>{};
  }
}

}  // namespace canter::presets
