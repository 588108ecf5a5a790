#pragma once

#include "canter/nn/native.hpp"

namespace canter {

/// Another name for `native_factory`.
inline NetworkFactory dense_factory(std::string_view simd_target = {}) {
  return native_factory(simd_target);
}

}  // namespace canter
