// Layer normalisation (Ba et al. 2016):  y = gain * u + bias,  u = (x - mean) / deviation.

/// Of `term(j)` over a row, whose padding must give zeros.
template <class Term>
HWY_INLINE float mean_of(Size width, const Term& term) {
  return sum_of(padded(width), term) / static_cast<float>(width);
}

/// Zeros in the lanes that lie in a row's padding.
HWY_INLINE V within(Size width, Size j, V values) {
  return hn::IfThenElseZero(hn::FirstN(d, std::clamp<Size>(width - j, 0, lanes)), values);
}

void normalize(const Normalization& layer, const float* biases, float epsilon, Finish activation,
               Rows<float> outputs) {
  const Normalization p = layer;
  for (Size row = 0; row < p.rows; ++row) {
    float* x = p.values.from(row, 0).data;
    const V mean =
        hn::Set(d, mean_of(p.width, [&](Size j) HWY_ATTR { return hn::Load(d8, x + j); }));
    for (Size j = 0; j < padded(p.width); j += lanes)
      hn::Store(within(p.width, j, hn::Sub(hn::Load(d, x + j), mean)), d, x + j);
    const float variance = mean_of(p.width, [&](Size j) HWY_ATTR {
      return hn::Mul(hn::Load(d8, x + j), hn::Load(d8, x + j));
    });
    const V scale = hn::Set(d, p.scales[row] = 1 / std::sqrt(variance + epsilon));
    for (Size j = 0; j < padded(p.width); j += lanes) {
      const V u = hn::Mul(hn::Load(d, x + j), scale);
      const V y = hn::MulAdd(hn::Load(d, p.gains + j), u, hn::Load(d, biases + j));
      hn::Store(u, d, x + j);
      hn::Store(activation == Finish::relu ? hn::Max(hn::Zero(d), y) : tanh(y), d,
                outputs.from(row, j).data);
    }
  }
}

/// With du = gain * dy:  dx = (du - mean(du) - u * mean(du * u)) / deviation.
void normalize_backward(const Normalization& layer, Rows<float> deltas, float* gain_gradients) {
  const Normalization p = layer;
  for (Size row = 0; row < p.rows; ++row) {
    const float* u = p.values.from(row, 0).data;
    float* delta = deltas.from(row, 0).data;
    for (Size j = 0; j < padded(p.width); j += lanes) {
      const V dy = hn::Load(d, delta + j);
      if (gain_gradients != nullptr) add_to(gain_gradients + j, hn::Mul(dy, hn::Load(d, u + j)));
      hn::Store(hn::Mul(dy, hn::Load(d, p.gains + j)), d, delta + j);
    }
    const V mean =
        hn::Set(d, mean_of(p.width, [&](Size j) HWY_ATTR { return hn::Load(d8, delta + j); }));
    const V slope = hn::Set(d, mean_of(p.width, [&](Size j) HWY_ATTR {
                              return hn::Mul(hn::Load(d8, delta + j), hn::Load(d8, u + j));
                            }));
    for (Size j = 0; j < padded(p.width); j += lanes) {
      const V centred = hn::Sub(hn::Load(d, delta + j), mean);
      const V dx =
          hn::Mul(hn::NegMulAdd(hn::Load(d, u + j), slope, centred), hn::Set(d, p.scales[row]));
      hn::Store(within(p.width, j, dx), d, delta + j);
    }
  }
}
