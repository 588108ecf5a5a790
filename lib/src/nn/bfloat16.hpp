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

  // The same in parts, for a caller that can round fewer numbers than its product reads. A pair is
  // two bfloat16s in the place of one float: two terms of the depth.

  /// to[i] pairs from[2i] with from[2i + 1], for `size` pairs.
  void (*pair_neighbours)(const float* from, Size size, float* to);
  /// to[i] pairs first[i] with second[i], or with 0 if `second` is null.
  void (*pair_up)(const float* first, const float* second, Size size, float* to);
  /// Of an `a` and a `b` that are paired alike. Its finish is not tanh.
  void (*multiply_paired)(const Product&);
};

/// By the CPU's own instructions, or null if it has none.
const BFloat16* native_bfloat16();
/// The same arithmetic in float32 instructions, and so slower than float32 itself.
const BFloat16* emulated_bfloat16();

}  // namespace canter::kernels
