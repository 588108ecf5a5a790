#include "canter/env/goals.hpp"

namespace canter {

GoalRewards row_by_row(GoalReward reward) {
  if (!reward) return {};
  return [reward = std::move(reward)](const Goals& achieved, const Goals& desired,
                                      std::span<Outcome> outcomes) {
    for (Index row = 0; Outcome& outcome : outcomes) {
      outcome = reward({achieved.row(row).data(), achieved.cols()},
                       {desired.row(row).data(), desired.cols()});
      ++row;
    }
  };
}

}  // namespace canter
