#pragma once

#include <functional>
#include <span>
#include <vector>

#include "canter/replay/collector.hpp"

namespace canter {

/// Transitions that have just closed, of agents with equal spaces, as the environment had them.
struct BonusRows {
  int agent;  ///< the first of them
  const Observations& observations;
  const Tensor& actions;
  const Observations& next_observations;  ///< the final one, where an episode has ended
};

/// Writes a number for each row, in the environment's units. It is trained on, and in no return.
using RewardBonus = std::function<void(const BonusRows& rows, std::span<double> bonuses)>;

/// Keeps each row's decision until its transition closes, and then adds its bonus to the reward.
class BonusTracker {
 public:
  explicit BonusTracker(const EnvSpec& spec);

  void on_act(const Batch& batch, std::span<const int> rows, const Actions& actions);
  /// Before the collector takes the step. Returns the mean, if any transition closes.
  std::optional<double> pay(const RewardBonus& bonus, const Batch& batch, Collector& collector);

  void persist(const Archive& archive);

 private:
  struct Decisions {
    Observations observations;
    Tensor actions;
  };

  std::vector<Decisions> blocks_;
  std::vector<std::uint8_t> is_known_;  // by row
};

}  // namespace canter
