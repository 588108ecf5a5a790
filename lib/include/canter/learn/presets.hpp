#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "canter/learn/a2c.hpp"
#include "canter/learn/dqn.hpp"
#include "canter/learn/dqn_options.hpp"
#include "canter/learn/ppo.hpp"
#include "canter/learn/sac.hpp"
#include "canter/learn/td3.hpp"

/// Published settings, as options to start from.
namespace canter::presets {

/// A2C with none of the rules for simple tasks: n-step returns, and the latest weights.
A2COptions a2c_plain();

/// The multi-agent A2C of Christianos et al. 2021, for 8 environments and any sharing.
A2COptions multi_agent_a2c();

/// That, with the paper's own recipe for selective sharing. Canter's default recipe finds the true
/// groups where this one does not: see docs/multi-agent.md.
A2COptions seps();

/// A2C for kart racing, on one environment whose observation is a stack of 16 grey frames.
A2COptions kart_small();

/// The same networks, with steps that do not saturate their LSTMs: see docs/pixels.md.
A2COptions kart_steady();

A2COptions kart_big();

/// PPO with none of the rules for simple tasks: a fixed step and discount, and the latest weights.
PPOOptions ppo_plain();

/// PPO on Atari (Schulman et al. 2017), for 8 environments with stacks of four 84 by 84 frames.
PPOOptions nature();

/// PPO by self-play for Rung. `returns = Returns::monte_carlo` gives its other form.
PPOOptions rung();

/// Double DQN as in van Hasselt et al. 2016: one-step targets, and the latest weights.
DQNOptions dqn_plain();

/// DQfD on pixels, with half of each batch from the demonstrations.
DQNOptions dqfd_fixed_share();

/// DQfD as in Hester et al. 2018: prioritised and dueling.
DQNOptions dqfd_paper();

/// SAC as in Haarnoja et al. 2018, and as Stable-Baselines3 has it by default.
SACOptions sac_paper();

/// Truncated quantile critics, as in Kuznetsov et al. 2020.
SACOptions tqc_paper();

/// TD3 as in Fujimoto et al. 2018.
TD3Options td3_paper();

/// Each preset of a learner, by name.
template <class Options>
auto named() {
  using Entry = std::pair<std::string_view, Options>;
  if constexpr (std::is_same_v<Options, A2COptions>) {
    return std::array{Entry("a2c_plain", a2c_plain()),
                      Entry("multi_agent_a2c", multi_agent_a2c()),
                      Entry("seps", seps()),
                      Entry("kart_small", kart_small()),
                      Entry("kart_steady", kart_steady()),
                      Entry("kart_big", kart_big())};
  } else if constexpr (std::is_same_v<Options, DQNOptions>) {
    return std::array{Entry("dqn_plain", dqn_plain()),
                      Entry("dqfd_fixed_share", dqfd_fixed_share()),
                      Entry("dqfd_paper", dqfd_paper())};
  } else if constexpr (std::is_same_v<Options, PPOOptions>) {
    return std::array{Entry("ppo_plain", ppo_plain()), Entry("nature", nature()),
                      Entry("rung", rung())};
  } else if constexpr (std::is_same_v<Options, SACOptions>) {
    return std::array{Entry("sac_paper", sac_paper()), Entry("tqc_paper", tqc_paper())};
  } else if constexpr (std::is_same_v<Options, TD3Options>) {
    return std::array{Entry("td3_paper", td3_paper())};
  } else {
    return std::array<Entry, 0>();
  }
}

}  // namespace canter::presets
