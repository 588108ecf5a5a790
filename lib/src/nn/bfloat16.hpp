#pragma once

#include "nn/kernels.hpp"

namespace canter::kernels {

/// Products whose operands are rounded to bfloat16 as they are read. Their sums are float32.
struct BFloat16 {
  static constexpr Size stage = 256;  ///< terms of depth that are rounded at a time
  static constexpr Size panel = 64;   ///< likewise columns

  /// The floats of scratch memory that `multiply` needs.
  static constexpr Size room_for(const Product& product) {
    return (padded(product.rows) + line + panel) * (stage / 2 + line);
  }

  void (*multiply)(const Product&, float* scratch);
};

/// By the CPU's own instructions, or null if it has none.
const BFloat16* native_bfloat16();
/// The same arithmetic in float32 instructions, and so slower than float32 itself.
const BFloat16* emulated_bfloat16();

}  // namespace canter::kernels
