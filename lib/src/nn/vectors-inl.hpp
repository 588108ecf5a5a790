// Vectors and activations. It is included once for each target, inside that target's namespace, as
// all the files that end in -inl are.

// Loops over a tile must unroll, or its sums leave the registers.
#define CANTER_UNROLL _Pragma("GCC unroll 16")

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr D d;
constexpr Size lanes = hn::MaxLanes(d);

/// x * P(x^2) / Q(x^2), a minimax fit on [0, 8], within 5e-7 of tanh everywhere.
HWY_INLINE V tanh(V x) {
  const auto c = [](float value) HWY_ATTR { return hn::Set(d, value); };
  x = hn::IfThenElse(hn::Gt(hn::Abs(x), c(8)), hn::CopySign(c(8), x), x);  // keeps a NaN
  const V s = hn::Mul(x, x);
  V p = hn::MulAdd(s, c(1.14751483e-05F), c(0.00295581087F));
  p = hn::MulAdd(hn::MulAdd(p, s, c(0.129303575F)), s, c(1));
  V q = hn::MulAdd(s, c(2.47324351e-07F), c(0.00023931537F));
  q = hn::MulAdd(hn::MulAdd(q, s, c(0.0238357987F)), s, c(0.462636113F));
  return hn::Div(hn::Mul(x, p), hn::MulAdd(q, s, c(1)));
}

HWY_INLINE HWY_MAYBE_UNUSED V sigmoid(V x) {
  const V half = hn::Set(d, 0.5F);
  return hn::MulAdd(half, tanh(hn::Mul(half, x)), half);
}

// Each multiplies a gradient by the activation's derivative, which it takes from its output.

HWY_INLINE V through_tanh(V gradient, V output) {
  return hn::NegMulAdd(hn::Mul(output, output), gradient, gradient);
}

HWY_INLINE HWY_MAYBE_UNUSED V through_sigmoid(V gradient, V output) {
  return hn::Mul(gradient, hn::NegMulAdd(output, output, output));
}

HWY_INLINE HWY_MAYBE_UNUSED void add_to(float* sum, V more) {
  hn::Store(hn::Add(hn::Load(d, sum), more), d, sum);
}
