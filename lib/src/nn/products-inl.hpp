// Products in float32, by whichever way skips the most.

/// The sums that keep two multipliers busy, when each takes four cycles.
constexpr int least_sums = 8;

/// Whether a product that has this share of its terms is faster for skipping the rest. A marked
/// term costs half as much again, and no less for being narrow.
constexpr bool pays_to_skip(const Product& p, Size terms, Size of) {
  return 3 * terms * std::max<Size>(p.columns / lanes, least_sums) < 2 * of * (p.columns / lanes);
}

/// A ReLU leaves half of a layer's outputs and gradients at zero, and training often far more. This
/// takes 64 terms of depth at a time, and where it pays adds only those that are not zero.
void multiply_skipping_zeros(const Product& p) {
  constexpr Size band = 256;              // rows
  std::array<std::uint64_t, band> marks;  // NOLINT(*-member-init)
  const auto mark = [&](Size first, Size from, Size to) HWY_ATTR {
    const float* a = p.a.data + (first + from) * p.a.row;
    if (p.a.column == 1) {
      mark_rows(a, p.a.row, to - from, p.depth, &marks[from]);
    } else {
      for (Size i = 0; i < to - from; i += lanes)
        mark_columns(a + i, p.a.column, p.depth, &marks[from + i], [](Size, auto) HWY_ATTR {});
    }
  };
  for (Size first = 0; first < p.rows; first += band) {
    const Size rows = std::min(band, p.rows - first);
    const Size sample = std::min(line, rows);
    mark(first, 0, sample);
    Size terms = 0;
    for (Size i = 0; i < sample; ++i) terms += std::popcount(marks[i]);
    if (pays_to_skip(p, terms, sample * p.depth)) {
      mark(first, sample, rows);
      multiply_rows<1, Terms::marked>(p, first, first + rows, marks.data());
    } else {
      multiply_dense(p, first, first + rows);
    }
  }
}

void multiply(const Product& p) {
  constexpr Size cached = Size{1} << 20;  // floats
  if (p.sparse_a.starts != nullptr) {
    multiply_rows<1, Terms::listed>(p, 0, p.rows);
  } else if (p.many_zeros && p.depth <= 64 && p.rows * p.columns <= cached) {
    multiply_skipping_zeros(p);
  } else if (p.many_zeros) {
    Product whole = p;
    if (p.rows * p.columns > cached) whole.streams = Streams::c;
    if (p.depth * p.columns > cached && p.rows >= 8) whole.streams = Streams::b;
    for (Size k = 0; k < p.depth; k += 64) multiply_skipping_zeros(stage(whole, k, 64));
  } else if (p.a.column > 1) {  // a cache line for each term of a, which soon fills the cache
    for (Size k = 0; k < p.depth; k += 128) multiply_dense(stage(p, k, 128), 0, p.rows);
  } else {
    multiply_dense(p, 0, p.rows);
  }
  finish_tanh(p);
}
