#include "nn/bfloat16.hpp"

#include <algorithm>
#include <bit>

// A target for each kind of CPU that has the instructions, and the widest that emulate them.
#define HWY_DISABLED_TARGETS                                                                \
  (~(CANTER_BFLOAT16_TARGETS | HWY_AVX2 | HWY_NEON | CANTER_BASELINE_TARGETS | HWY_EMU128 | \
     HWY_SCALAR))
#include "nn/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/bfloat16.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>  // includes this file again for each target
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace canter::kernels::HWY_NAMESPACE {
namespace {

#include "nn/vectors-inl.hpp"

constexpr hn::RebindToUnsigned<D> du;
constexpr std::uint32_t high_half = 0xFFFF0000;

/// Each lane of `a` and `b` holds a pair of bfloat16s, and both products are added. So a product of
/// pairs is a product of half the depth, to the same tiles that multiply floats.
HWY_INLINE V multiply_add(V a, V b, V sum) {
#if defined(HWY_NATIVE_DOT_BF16) && HWY_NATIVE_DOT_BF16
  const hn::Repartition<hwy::bfloat16_t, D> halves;
  V odd = hn::Zero(d);
  const V even =
      hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, a), hn::BitCast(halves, b), sum, odd);
  return hn::RearrangeToOddPlusEven(even, odd);
#else
  const auto low = [](V x)
                       HWY_ATTR { return hn::BitCast(d, hn::ShiftLeft<16>(hn::BitCast(du, x))); };
  const auto high = [](V x) HWY_ATTR { return hn::And(x, hn::BitCast(d, hn::Set(du, high_half))); };
  return hn::MulAdd(low(a), low(b), hn::MulAdd(high(a), high(b), sum));
#endif
}

#include "nn/tiles-inl.hpp"

// Each leaves the nearest bfloat16 in the high half. A tie goes away from zero.
constexpr std::uint32_t half_step = 0x8000;
HWY_INLINE auto rounded(V x) { return hn::Add(hn::BitCast(du, x), hn::Set(du, half_step)); }
HWY_INLINE std::uint32_t rounded(float x) { return std::bit_cast<std::uint32_t>(x) + half_step; }

HWY_INLINE V paired(V low, V high) {
  return hn::BitCast(
      d, hn::Or(hn::ShiftRight<16>(rounded(low)), hn::And(rounded(high), hn::Set(du, high_half))));
}
HWY_INLINE float paired(float low, float high) {
  return std::bit_cast<float>(rounded(low) >> 16U | (rounded(high) & high_half));
}

HWY_INLINE void pair_up(const float* first, const float* second, Size size, float* to) {
  Size i = 0;
  for (; i + lanes <= size; i += lanes) {
    const V high = second == nullptr ? hn::Zero(d) : hn::LoadU(d, second + i);
    hn::StoreU(paired(hn::LoadU(d, first + i), high), d, to + i);
  }
  for (; i < size; ++i) to[i] = paired(first[i], second == nullptr ? 0 : second[i]);
}

void pair_neighbours(const float* from, Size size, float* to) {
  Size i = 0;
  for (V even, odd; i + lanes <= size; i += lanes) {
    hn::LoadInterleaved2(d, from + 2 * i, even, odd);
    hn::StoreU(paired(even, odd), d, to + i);
  }
  for (; i < size; ++i) to[i] = paired(from[2 * i], from[2 * i + 1]);
}

void multiply_paired(const Product& p) {
  constexpr Size most = BFloat16::stage / 2;
  for (Size k = 0; k < p.depth; k += most) multiply_dense(stage(p, k, most), 0, p.rows);
}

/// Pairs each of the first half of `depth` rows with one of the second half.
HWY_INLINE void pair_rows(const float* from, Size stride, Size depth, Size size, Rows<float> to) {
  const Size half = (depth + 1) / 2;
  for (Size k = 0; k < half; ++k) {
    pair_up(from + k * stride, k + half < depth ? from + (k + half) * stride : nullptr, size,
            to.from(k, 0).data);
  }
}

/// Either the rows of `a` or its columns are contiguous.
HWY_INLINE Strided paired_a(const Product& p, float* scratch) {
  if (p.a.column != 1) {
    const Rows<float> by_depth{.data = scratch, .stride = padded(p.rows) | line};
    pair_rows(p.a.data, p.a.column, p.depth, p.rows, by_depth);
    return Strided(by_depth).transposed();
  }
  const Size half = (p.depth + 1) / 2;
  const Rows<float> by_row{.data = scratch, .stride = padded(half) | line};
  for (Size row = 0; row < p.rows; ++row) {
    const float* from = p.a.data + row * p.a.row;
    float* to = by_row.from(row, 0).data;
    pair_up(from, from + half, p.depth / 2, to);
    pair_up(from + p.depth / 2, nullptr, p.depth % 2, to + p.depth / 2);
  }
  return by_row;
}

void pair_and_multiply(const Product& whole, float* scratch) {
  const Rows<float> b{.data = scratch, .stride = BFloat16::panel};
  for (Size first = 0; first < whole.depth; first += BFloat16::stage) {
    const Product p = stage(whole, first, BFloat16::stage);
    Product pairs = p;
    pairs.a = paired_a(p, b.from(BFloat16::stage / 2, 0).data);
    pairs.b = b;
    pairs.depth = (p.depth + 1) / 2;
    for (Size column = 0; column < p.columns; column += BFloat16::panel) {
      pairs.columns = std::min(BFloat16::panel, p.columns - column);
      pairs.c = p.c.from(0, column);
      if (p.bias != nullptr) pairs.bias = p.bias + column;
      if (p.outputs != nullptr) pairs.outputs = p.outputs + column;
      pair_rows(p.b.data + column, p.b.stride, p.depth, pairs.columns, b);
      multiply_dense(pairs, 0, p.rows);
    }
  }
  finish_tanh(whole);
}

}  // namespace

/// Null unless this target is of the kind that is asked for.
const BFloat16* bfloat16(bool is_native) {
  static const BFloat16 products{.multiply = pair_and_multiply,
                                 .pair_neighbours = pair_neighbours,
                                 .pair_up = pair_up,
                                 .multiply_paired = multiply_paired};
#if defined(HWY_NATIVE_DOT_BF16) && HWY_NATIVE_DOT_BF16
  return is_native ? &products : nullptr;
#else
  return is_native ? nullptr : &products;
#endif
}

}  // namespace canter::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace canter::kernels {
namespace {

const BFloat16* best_bfloat16(bool is_native) {
  const BFloat16* found = nullptr;
  const auto offer = [&](std::int64_t targets, const BFloat16* (*table)(bool)) {
    if (found == nullptr && table != nullptr && (runnable_targets() & targets) != 0)
      found = table(is_native);
  };
#ifdef HWY_NEON_BF16
  // Highway keeps the first name for AMD's CPUs, but Intel's of the second have all that it needs.
  offer(HWY_AVX3_ZEN4 | HWY_AVX3_SPR, HWY_CHOOSE_AVX3_ZEN4(bfloat16));
  offer(HWY_NEON_BF16, HWY_CHOOSE_NEON_BF16(bfloat16));
#endif
  offer(HWY_AVX2, HWY_CHOOSE_AVX2(bfloat16));
  offer(HWY_NEON, HWY_CHOOSE_NEON(bfloat16));
  return found != nullptr ? found : HWY_STATIC_DISPATCH(bfloat16)(is_native);
}

}  // namespace

const BFloat16* native_bfloat16() { return best_bfloat16(true); }

/// A build for CPUs that all have the instructions has no emulation.
const BFloat16* emulated_bfloat16() {
  const BFloat16* emulated = best_bfloat16(false);
  return emulated != nullptr ? emulated : native_bfloat16();
}

}  // namespace canter::kernels
#endif
