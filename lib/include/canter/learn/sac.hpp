#pragma once

#include "canter/learn/actor_rows.hpp"
#include "canter/learn/critic_rows.hpp"
#include "canter/learn/driver.hpp"
#include "canter/learn/off_policy_options.hpp"
#include "canter/learn/replay.hpp"

namespace canter {

// clang-format off
#define CANTER_SAC_OPTIONS(option)                                                                 \
  CANTER_OFF_POLICY_OPTIONS(option)                                                                \
  option(std::optional<Schedule>, ent_coef, std::nullopt, at_least(0),                             \
         "The temperature: the reward that a nat of entropy is worth. By default it is learned.")  \
  option(InUnits<0.1F>, ent_coef_init, {}, positive,                                               \
         "Where a learned one starts. By default 0.1 typical rewards.")                            \
  option(std::optional<float>, target_entropy, std::nullopt, any_value,                            \
         "The entropy that it is learned for. By default -1 for each range, in [-1, 1], and for "  \
         "each choice a fifth of the most that it can have. It is held under that most.")          \
  option(std::int64_t, target_update_interval, 1, between(1, 1e18),                                \
         "Updates of the critics for each of their targets.")
// clang-format on

struct SACOptions {
  CANTER_LAZY_OPTIONS(CANTER_SAC_OPTIONS)
};

extern template class Driver<SACOptions, SoftPolicy, Replay>;

/// Soft actor-critic (Haarnoja et al. 2018), for ranges, choices or both. Its update is in
/// lib/src/learn/sac.cpp.
class SAC final : public Driver<SACOptions, SoftPolicy, Replay> {
 public:
  static constexpr std::string_view name = "SAC";

  explicit SAC(const EnvSpec& spec, const SACOptions& options = {},
               const NetworkFactory& factory = native_factory());

 private:
  void update() override;
  void read_temperatures();
  double target_entropy(ActorRows& rows) const;

  Trainable<CriticRows> critics_ =
      trainable<CriticRows>({.name = "critics", .roles = {"critic"}, .has_target = true});
  Trainable<ActorRows> actor_ =
      trainable<ActorRows>({.name = "actor", .roles = {"actor", "temperature"}});
  std::vector<float> alphas_;  // by group, in typical rewards
};

}  // namespace canter
