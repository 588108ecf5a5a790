// The GRU (Cho et al. 2014), as torch has it, with x and s the input's and the state's parts:
//   r, z = sigmoid(x + s),   n = tanh(x + r s),   h' = n + z (h - n).

void gru(const CellStep& step, const float* from_input) {
  const auto [gates, before, after, width] = step;
  for (Size j = 0; j < 2 * width; j += lanes)
    hn::Store(sigmoid(hn::Add(hn::Load(d, gates + j), hn::Load(d, from_input + j))), d, gates + j);
  for (Size j = 0; j < width; j += lanes) {
    const V fresh = tanh(hn::MulAdd(hn::Load(d, gates + j), hn::Load(d, gates + 2 * width + j),
                                    hn::Load(d, from_input + 2 * width + j)));
    const V kept = hn::Sub(hn::Load(d, before + j), fresh);
    hn::Store(hn::MulAdd(hn::Load(d, gates + width + j), kept, fresh), d, after + j);
    hn::Store(fresh, d, after + width + j);
  }
}

void gru_backward(const CellStep& step, const CellDeltas& deltas) {
  const CellStep s = step;
  const CellDeltas to = deltas;
  for (Size j = 0; j < s.width; j += lanes) {
    const auto set_deltas = [&](Size k, V of_state, V of_input) HWY_ATTR {
      hn::Store(of_state, d, to.from_state + k * s.width + j);
      add_to(to.from_input + k * s.width + j, of_input);
    };
    const V reset = hn::Load(d, s.gates + j);
    const V update = hn::Load(d, s.gates + s.width + j);
    const V fresh = hn::Load(d, s.after + s.width + j);
    const V dh = hn::Load(d, to.after + j);
    const V dn = through_tanh(hn::NegMulAdd(dh, update, dh), fresh);
    const V dr = through_sigmoid(hn::Mul(dn, hn::Load(d, s.gates + 2 * s.width + j)), reset);
    const V dz = through_sigmoid(hn::Mul(dh, hn::Sub(hn::Load(d, s.before + j), fresh)), update);
    set_deltas(0, dr, dr);
    set_deltas(1, dz, dz);
    set_deltas(2, hn::Mul(dn, reset), dn);
    add_to(to.before + j, hn::Mul(dh, update));
  }
}
