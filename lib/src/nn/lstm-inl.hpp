// The LSTM (Hochreiter and Schmidhuber 1997; Gers et al. 2000), in torch's order of gates:
//   i, f, o = sigmoid(.),   g = tanh(.),   c' = f c + i g,   h' = o tanh(c').

void lstm(const CellStep& step, const float* from_input) {
  const auto [gates, before, after, width] = step;
  const auto sum = [&](Size at) HWY_ATTR {
    return hn::Add(hn::Load(d, step.gates + at), hn::Load(d, from_input + at));
  };
  // A loop for each activation, since its long chain of operations then overlaps with the next's.
  for (Size j = 0; j < 2 * width; j += lanes) hn::Store(sigmoid(sum(j)), d, gates + j);
  for (Size j = 2 * width; j < 3 * width; j += lanes) hn::Store(tanh(sum(j)), d, gates + j);
  for (Size j = 3 * width; j < 4 * width; j += lanes) hn::Store(sigmoid(sum(j)), d, gates + j);
  for (Size j = 0; j < width; j += lanes) {
    const V added = hn::Mul(hn::Load(d, gates + j), hn::Load(d, gates + 2 * width + j));
    const V cell =
        hn::MulAdd(hn::Load(d, gates + width + j), hn::Load(d, before + width + j), added);
    hn::Store(cell, d, after + width + j);
    hn::Store(hn::Mul(hn::Load(d, gates + 3 * width + j), tanh(cell)), d, after + j);
  }
}

void lstm_backward(const CellStep& step, const CellDeltas& deltas) {
  const CellStep s = step;
  const CellDeltas to = deltas;
  for (Size j = 0; j < s.width; j += lanes) {
    const auto gate = [&](Size k) HWY_ATTR { return hn::Load(d, s.gates + k * s.width + j); };
    const auto set_delta = [&](Size k, V delta) HWY_ATTR {
      hn::Store(delta, d, to.from_state + k * s.width + j);
      add_to(to.from_input + k * s.width + j, delta);
    };
    const Size cell = s.width + j;
    const V input = gate(0);
    const V forget = gate(1);
    const V fresh = gate(2);
    const V output = gate(3);
    const V squashed = tanh(hn::Load(d, s.after + cell));
    const V dh = hn::Load(d, to.after + j);
    const V dc = hn::Add(hn::Load(d, to.after + cell), through_tanh(hn::Mul(dh, output), squashed));
    set_delta(0, through_sigmoid(hn::Mul(dc, fresh), input));
    set_delta(1, through_sigmoid(hn::Mul(dc, hn::Load(d, s.before + cell)), forget));
    set_delta(2, through_tanh(hn::Mul(dc, input), fresh));
    set_delta(3, through_sigmoid(hn::Mul(dh, squashed), output));
    add_to(to.before + cell, hn::Mul(dc, forget));
  }
}
