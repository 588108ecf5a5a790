#pragma once

#include "canter/learn/learner.hpp"

namespace canter {

/// The reverse of a built-in policy's `parameters()`. It needs every name and shape, and changes
/// nothing if it throws. The normalisers stand, and the rest is as after `copy_policy`.
void set_parameters(Learner& learner, const NamedTensors& weights);

}  // namespace canter
