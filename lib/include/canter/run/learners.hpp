#pragma once

#include <tuple>

#include "canter/learn/a2c.hpp"
#include "canter/learn/dqn.hpp"
#include "canter/learn/ppo.hpp"
#include "canter/learn/sac.hpp"
#include "canter/learn/td3.hpp"

namespace canter {

/// The list that the Python package, its `load` and the page of options are made from.
using BuiltInLearners = std::tuple<PPO, A2C, DQN, DQfD, SAC, TD3>;

}  // namespace canter
