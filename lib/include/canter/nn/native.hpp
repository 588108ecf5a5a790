#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "canter/nn/network.hpp"

namespace canter {

/// The instruction sets that the native engine can use on this CPU, best first, such as "AVX3"
/// (Highway's name for AVX-512), "AVX2" and "NEON".
std::vector<std::string> simd_targets();

/// Whether this CPU multiplies bfloat16, and this build can use that.
bool has_bfloat16();

/// Canter's own engine, which runs every built-in network, and the default factory. It runs on the
/// best of `simd_targets()` unless one is named, and allocates nothing once a tape has seen its
/// largest batch.
NetworkFactory native_factory(std::string_view simd_target = {});

}  // namespace canter
