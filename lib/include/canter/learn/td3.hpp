#pragma once

#include "canter/learn/actor_rows.hpp"
#include "canter/learn/critic_rows.hpp"
#include "canter/learn/driver.hpp"
#include "canter/learn/off_policy_options.hpp"
#include "canter/learn/replay.hpp"

namespace canter {

// clang-format off
#define CANTER_TD3_OPTIONS(option)                                                                 \
  CANTER_OFF_POLICY_OPTIONS(option)                                                                \
  option(Schedule, action_noise, 0.3, at_least(0),                                                 \
         "The deviation of the noise that it explores by, in units of half an action's range.")    \
  option(float, target_policy_noise, 0.2F, at_least(0),                                            \
         "The deviation of the noise on a target's action, in those units.")                       \
  option(float, target_noise_clip, 0.5F, at_least(0), "The most that this noise may be.")          \
  option(float, preactivation_coef, 1e-3F, at_least(0),                                            \
         "The cost of the square of what the actor gives its tanh, in typical rewards. Without "   \
         "it a tanh can saturate, and then it stops learning.")
// clang-format on

struct TD3Options {
  CANTER_LAZY_OPTIONS(CANTER_TD3_OPTIONS)
};

extern template class Driver<TD3Options, DeterministicPolicy, Replay>;

/// Twin delayed DDPG (Fujimoto et al. 2018). Its update is in lib/src/learn/td3.cpp.
class TD3 final : public Driver<TD3Options, DeterministicPolicy, Replay> {
 public:
  static constexpr std::string_view name = "TD3";

  explicit TD3(const EnvSpec& spec, const TD3Options& options = {},
               const NetworkFactory& factory = native_factory());

 private:
  void update() override;

  Trainable<CriticRows> critics_ = trainable<CriticRows>(
      {.name = "critics", .roles = {"critic"}, .has_target = true, .more_targets = {"actor"}});
  Trainable<ActorRows> actor_ = trainable<ActorRows>({.name = "actor", .roles = {"actor"}});
};

}  // namespace canter
