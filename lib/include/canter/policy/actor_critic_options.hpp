#pragma once

#include "canter/policy/network_options.hpp"

namespace canter {

// clang-format off
#define CANTER_ACTOR_CRITIC_OPTIONS(option)                                                        \
  CANTER_NETWORK_OPTIONS(option)                                                                   \
  option(std::optional<bool>, shared_torso, std::nullopt, any_value,                               \
         "The actor and the critic are two heads of one network. By default they are for images, " \
         "unless the critic has an option of its own.")                                            \
  option(Widths, critic_hidden, std::nullopt, between(1, NetworkSpec::max_width),                  \
         "The critic's widths, if they are not `hidden`.")                                         \
  option(Convolutions, critic_conv, std::nullopt, between(0, NetworkSpec::max_width),              \
         "The critic's convolutions, if they are not `conv`.")                                     \
  option(bool, central_critic, false, any_value,                                                   \
         "The critic also reads the global state or, if there is none, every agent's "             \
         "observation.")                                                                           \
  option(InUnits<0.0F>, log_std_init, {}, between(-70, 70),                                        \
         "The initial log standard deviation of continuous actions, in their own units. By "       \
         "default the deviation is half of a Box's width, or 1 where it has none. With "           \
         "`normalize_actions` and n ranges, if n is over 2, it is sqrt(2 / n) of that.")

#define CANTER_ACTOR_CRITIC_UNITS(option)                                                          \
  CANTER_MORE_NETWORK_OPTIONS(option)                                                              \
  option(bool, normalize_actions, true, any_value,                                                 \
         "The actor works in [-1, 1], which stands for a Box's bounds.")
#define CANTER_ACTOR_CRITIC_FIELDS(option)                                                         \
  CANTER_ACTOR_CRITIC_OPTIONS(option) CANTER_ACTOR_CRITIC_UNITS(option)
// clang-format on

struct ActorCriticOptions {
  CANTER_LAZY_OPTIONS(CANTER_ACTOR_CRITIC_FIELDS)
};

ActorCriticOptions with_defaults(ActorCriticOptions options, const EnvSpec& spec);

}  // namespace canter
