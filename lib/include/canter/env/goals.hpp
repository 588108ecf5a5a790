#pragma once

#include <functional>
#include <span>

#include "canter/env/batch.hpp"

// Environments with goals, by Gymnasium-Robotics' convention: the observation is a Dict with an
// "achieved_goal" and a "desired_goal", and the reward follows from those two.
namespace canter {

/// All the numbers of one goal, whatever its space.
using Goal = Eigen::Map<const Eigen::ArrayXd>;
/// A goal in each row.
using Goals =
    Eigen::Map<const Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

/// What a step that achieves one goal earns if another is desired, and whether that `terminated`
/// the episode.
using GoalReward = std::function<Outcome(const Goal& achieved, const Goal& desired)>;
/// The same for many steps at once.
using GoalRewards =
    std::function<void(const Goals& achieved, const Goals& desired, std::span<Outcome> outcomes)>;

GoalRewards row_by_row(GoalReward reward);

}  // namespace canter
