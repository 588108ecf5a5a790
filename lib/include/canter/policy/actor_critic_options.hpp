#pragma once

#include <optional>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/nn/network_spec.hpp"
#include "canter/policy/sharing.hpp"

namespace canter {

// clang-format off
#define CANTER_ACTOR_CRITIC_OPTIONS(option)                                                        \
  option(std::vector<int>, hidden, (std::vector{64, 64}), between(1, NetworkSpec::max_width),      \
         "The widths of the hidden layers.")                                                       \
  option(std::optional<std::vector<int>>, critic_hidden, std::nullopt,                             \
         between(1, NetworkSpec::max_width), "The critic's widths, if they are not `hidden`.")     \
  option(Activation, activation, Activation::tanh, any_value, "The hidden layers' activation.")    \
  option(float, log_std_init, 0, between(-20, 20),                                                 \
         "The initial log standard deviation of continuous actions.")                              \
  option(bool, normalize_observations, true, any_value,                                            \
         "Scales float observations by their running mean and deviation, which are saved with "    \
         "the policy.")                                                                            \
  option(std::optional<Sharing>, sharing, std::nullopt, any_value,                                 \
         "Which agents use the same networks: a mode, or a group label for each agent. By "        \
         "default `full+id`, and `full` where agents take turns.")                                 \
  option(bool, central_critic, false, any_value,                                                   \
         "The critic also reads the global state or, if there is none, every agent's observation.")
// clang-format on

struct ActorCriticOptions {
  CANTER_OPTIONS(CANTER_ACTOR_CRITIC_OPTIONS)
};

}  // namespace canter
