#include "nn/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

// One target for each vector width. The rest add nothing for float32, or have vectors of no fixed
// size, which cannot be held in arrays.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | CANTER_BASELINE_TARGETS | HWY_EMU128 | HWY_SCALAR))
#include "nn/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>  // includes this file again for each target
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace canter::kernels::HWY_NAMESPACE {
namespace {

#include "nn/vectors-inl.hpp"

#if HWY_TARGET == HWY_SCALAR
void transpose(Rows<const float> from, Rows<float> to, Size rows, Size columns) {
  for (Size k = 0; k < rows * columns; ++k)
    *to.from(k % columns, k / columns).data = *from.from(k / columns, k % columns).data;
}
#else
/// Four numbers from each fourth row, for as many rows as fill a vector.
template <class Tag>
HWY_INLINE auto load_quads(Tag tag, const float* from, Size stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::Load(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + hn::MaxLanes(half) * stride, stride),
                       load_quads(half, from, stride));
  }
}

/// As many rows as a vector has lanes. Each quarter of a cache line is transposed within itself.
template <class Tag>
HWY_INLINE void transpose_band(Tag tag, Rows<const float> from, Rows<float> to, Size columns) {
  for (Size j = 0; j < columns; j += 4) {
    const auto row = [&](Size i)
                         HWY_ATTR { return load_quads(tag, from.from(i, j).data, from.stride); };
    const auto r0 = row(0), r1 = row(1), r2 = row(2), r3 = row(3);
    const auto even_low = hn::InterleaveLower(tag, r0, r2);
    const auto even_high = hn::InterleaveUpper(tag, r0, r2);
    const auto odd_low = hn::InterleaveLower(tag, r1, r3);
    const auto odd_high = hn::InterleaveUpper(tag, r1, r3);
    hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, to.from(j, 0).data);
    hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, to.from(j + 1, 0).data);
    hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, to.from(j + 2, 0).data);
    hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, to.from(j + 3, 0).data);
  }
}

void transpose(Rows<const float> from, Rows<float> to, Size rows, Size columns) {
  Size i = 0;
  for (; i + lanes <= rows; i += lanes) transpose_band(d, from.from(i, 0), to.from(0, i), columns);
  for (; i < rows; i += 4)
    transpose_band(hn::FixedTag<float, 4>(), from.from(i, 0), to.from(0, i), columns);
}
#endif

/// Sums across a vector's lanes use eight at most, so that AVX-512 gives the same bits as AVX2.
constexpr hn::CappedTag<float, 8> d8;
constexpr Size lanes8 = hn::MaxLanes(d8);
using V8 = hn::Vec<decltype(d8)>;

/// Of `term(j)` up to a padded size, in four sums so that no addition waits for the last.
template <class Term>
HWY_INLINE float sum_of(Size size, const Term& term) {
  V8 sums[4]{hn::Zero(d8), hn::Zero(d8), hn::Zero(d8), hn::Zero(d8)};  // NOLINT(*-avoid-c-arrays)
  for (Size j = 0; j < size; j += 4 * lanes8) {
    CANTER_UNROLL
    for (Size k = 0; k < 4; ++k) {
      if (j + k * lanes8 < size) sums[k] = hn::Add(sums[k], term(j + k * lanes8));
    }
  }
  return hn::GetLane(
      hn::SumOfLanes(d8, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
}

HWY_INLINE V multiply_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }

// clang-format off: each needs those before it
#include "nn/marks-inl.hpp"
#include "nn/tiles-inl.hpp"
#include "nn/products-inl.hpp"
#include "nn/gated-inl.hpp"
#include "nn/patches-inl.hpp"
#include "nn/lstm-inl.hpp"
#include "nn/gru-inl.hpp"
#include "nn/layer_norm-inl.hpp"
// clang-format on

template <int R>
HWY_INLINE void dot_rows(const Dots& p, Size row) {
  for (Size column = 0; column < p.columns; ++column) {
    V8 sums[R];  // NOLINT(*-avoid-c-arrays)
    CANTER_UNROLL
    for (V8& sum : sums) sum = hn::Zero(d8);
    for (Size k = 0; k < p.depth; k += lanes8) {
      const V8 b = hn::Load(d8, p.b.data + column * p.b.stride + k);
      CANTER_UNROLL
      for (int r = 0; r < R; ++r) {
        sums[r] = hn::MulAdd(hn::Load(d8, p.a.data + (row + r) * p.a.stride + k), b, sums[r]);
      }
    }
    const float bias = p.bias == nullptr ? 0 : p.bias[column];
    CANTER_UNROLL
    for (int r = 0; r < R; ++r) {
      p.c[(row + r) * p.columns + column] = bias + hn::GetLane(hn::SumOfLanes(d8, sums[r]));
    }
  }
}

void dots(const Dots& p) {
  Size row = 0;
  for (; row + 4 <= p.rows; row += 4) dot_rows<4>(p, row);
  for (; row < p.rows; ++row) dot_rows<1>(p, row);
}

/// A dead unit's moments decay toward denormals, which are slow, and the floating-point mode that
/// would flush them belongs to the host.
HWY_INLINE V moving_average(float* average, V sample, float rate) {
  const V old = hn::Load(d, average);
  const V next = hn::MulAdd(hn::Set(d, rate), hn::Sub(sample, old), old);
  hn::Store(hn::IfThenZeroElse(hn::Lt(hn::Abs(next), hn::Set(d, 1e-30F)), next), d, average);
  return next;
}

void take_step(const OptimizerStep& step, float* weights, float* gradients, Size size) {
  const OptimizerStep p = step;
  const V least_weight =
      hn::Set(d, p.weight_decay > 0 ? 1e-12F : 0);  // decay ends in denormals too
  for (Size i = 0; i < size; i += lanes) {
    const V weight = hn::Load(d, weights + i);
    const V g = hn::MulAdd(hn::Set(d, p.gradient_scale), hn::Load(d, gradients + i),
                           hn::Mul(hn::Set(d, p.weight_decay), weight));
    const V mean = p.means == nullptr ? g : moving_average(p.means + i, g, p.mean_rate);
    const V square = moving_average(p.squares + i, hn::Mul(g, g), p.square_rate);
    const V root = hn::MulAdd(hn::Set(d, p.root_scale), hn::Sqrt(square), hn::Set(d, p.eps));
    const V next = hn::NegMulAdd(hn::Set(d, p.step_size), hn::Div(mean, root), weight);
    hn::Store(hn::IfThenZeroElse(hn::Lt(hn::Abs(next), least_weight), next), d, weights + i);
    hn::Store(hn::Zero(d), d, gradients + i);
  }
}

float sum_of_squares(const float* values, Size size) {
  return sum_of(size, [&](Size i) HWY_ATTR {
    return hn::Mul(hn::Load(d8, values + i), hn::Load(d8, values + i));
  });
}

void blend(const float* from, float share, float* to, Size size) {
  for (Size i = 0; i < size; i += lanes) {
    const V kept = hn::Mul(hn::Set(d, 1 - share), hn::Load(d, to + i));
    hn::Store(hn::MulAdd(hn::Set(d, share), hn::Load(d, from + i), kept), d, to + i);
  }
}

Size list_nonzeros(const float* row, Size width, int* places, float* values) {
  Size count = 0;
  const auto add = [&](Size place) {
    places[count] = static_cast<int>(place);
    values[count++] = row[place];
  };
  Size first = 0;
  for (; first + 64 <= width; first += 64) {
    std::uint64_t nonzero = mark_nonzeros(row + first, 64);
    for (; nonzero != 0; nonzero &= nonzero - 1) add(first + std::countr_zero(nonzero));
  }
  for (; first < width; ++first) {
    if (row[first] != 0) add(first);
  }
  return count;
}

void drain(float* from, float* to, Size size) {
  for (Size i = 0; i < size; i += lanes) {
    hn::Store(hn::Add(hn::Load(d, to + i), hn::Load(d, from + i)), d, to + i);
    hn::Store(hn::Zero(d), d, from + i);
  }
}

}  // namespace

const Kernels* table() {
  static const Kernels kernels{.target = hwy::TargetName(HWY_TARGET),
                               .multiply = multiply,
                               .dots = dots,
                               .backward_gated = backward_gated,
                               .transpose = transpose,
                               .take_step = take_step,
                               .sum_of_squares = sum_of_squares,
                               .blend = blend,
                               .list_nonzeros = list_nonzeros,
                               .drain = drain,
                               .scale_bytes = scale<std::uint8_t>,
                               .scale_floats = scale<float>,
                               .unfold = unfold,
                               .fold = fold,
                               .convolve_sparse = convolve_sparse,
                               .add_sparse_gradients = add_sparse_gradients,
                               .relu_slope = relu_slope,
                               .lstm = lstm,
                               .lstm_backward = lstm_backward,
                               .gru = gru,
                               .gru_backward = gru_backward,
                               .normalize = normalize,
                               .normalize_backward = normalize_backward};
  return &kernels;
}

}  // namespace canter::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace canter::kernels {

std::vector<const Kernels*> supported() {
  using Table = const Kernels* (*)();
  std::vector<const Kernels*> found;
  const auto offer = [&](std::int64_t target, Table table) {
    if (table == nullptr || (runnable_targets() & target) == 0) return;
    if (target != HWY_STATIC_TARGET) found.push_back(table());
  };
  offer(HWY_AVX3, HWY_CHOOSE_AVX3(table));
  offer(HWY_AVX2, HWY_CHOOSE_AVX2(table));
  offer(HWY_NEON, HWY_CHOOSE_NEON(table));
  found.push_back(HWY_STATIC_DISPATCH(table)());
  return found;
}

}  // namespace canter::kernels
#endif
