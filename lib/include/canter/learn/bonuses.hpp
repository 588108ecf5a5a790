#pragma once

#include <optional>
#include <span>

#include "canter/learn/context.hpp"
#include "canter/learn/reward_bonus.hpp"

namespace canter {

/// What a learner adds to the environment's rewards: the user's own bonus, and curiosity's.
class Bonuses {
 public:
  struct Settings {
    template <class Options>
    static Settings of(const Options& options) {
      Settings settings{.curiosity = options.curiosity, .seed = options.seed};
      if constexpr (requires { options.curiosity_after; })
        settings.curiosity_after = options.curiosity_after.value_or(0);
      return settings;
    }

    std::optional<Schedule> curiosity{};
    std::int64_t curiosity_after = 0;
    std::int64_t seed = 0;
  };

  Bonuses(LearnerContext& context, Settings settings);

  void configure(Settings settings);
  void set_own(RewardBonus bonus);

  void on_act(const Batch& batch, std::span<const int> rows, const Actions& actions);
  /// Before the collector takes the step. Once, when curiosity meets its first reward, this returns
  /// a factor for all the rewards that have been stored.
  [[nodiscard]] std::optional<double> pay(const Batch& batch, Collector& collector);
  /// Between rollouts.
  void become_curious_if_due();
  /// A step reports the bonuses, and several updates may follow it.
  void repeat_reports(const NamedNumbers& last);

  void forget_curiosity();
  void persist(const Archive& archive);

 private:
  bool is_curious() const { return settings_.curiosity || became_curious_; }
  Curiosity& curiosity();
  void pay_own(const Batch& batch, Collector& collector);

  LearnerContext* context_;
  Settings settings_;
  RewardBonus own_;
  std::optional<BonusTracker> tracker_;
  bool became_curious_ = false;  // by `curiosity_after`
};

}  // namespace canter
