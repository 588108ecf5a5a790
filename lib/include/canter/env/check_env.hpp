#pragma once

#include "canter/env/env.hpp"

namespace canter {

/// Plays `steps` random legal steps, several times over, and throws at the first breach of the
/// contract: an observation that is not written whole or lies outside its space, a reward that is
/// not finite, no legal action, a seed that does not fix the episodes, or a `persist` that leaves
/// some state out.
void check_env(MultiAgentEnv& env, int steps = 1000);

}  // namespace canter
