#pragma once

#include <random>

#include "canter/core/communicator.hpp"
#include "canter/env/vec_env.hpp"
#include "canter/learn/learner.hpp"

namespace canter {

/// Makes this process's learner one of several that train one policy: rank 0's, as it stands. Every
/// rank calls it, after loading any checkpoint. The others then take episodes and samples of their
/// own, unless they have resumed them. From here on, steps are counted over all ranks.
void distribute(Learner& learner, VecEnv& envs, const std::shared_ptr<Communicator>& ranks);

}  // namespace canter
