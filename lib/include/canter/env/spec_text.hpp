#pragma once

#include "canter/env/spec.hpp"

namespace canter {

/// A spec from JSON as a person writes it, which docs/c.md describes:
///
///     {"observation": {"kind": "Box", "shape": [4]}, "action": {"kind": "Discrete", "n": 2}}
///
/// It takes what `EnvSpec::to_json` gives too. An unknown key is an error.
EnvSpec parse_spec(const Json& typed);

}  // namespace canter
