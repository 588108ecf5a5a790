#pragma once

#include "canter/learn/context.hpp"
#include "canter/learn/seps.hpp"

namespace canter {

/// Gives the policy, on every process, the groups that selective sharing finds on rank 0. With
/// `restart` their networks are untrained. Returns whether the networks were replaced.
bool regroup_agents(LearnerContext& context, SelectiveSharing& sharing, bool restart);

}  // namespace canter
