// Matrix products, a tile at a time. Whoever includes this defines `multiply_add` on vectors.

/// A tile's sums, with a row of b and one broadcast, must fit the vector registers.
constexpr int max_sums = HWY_ARCH_X86 && lanes < 16 ? 12 : 24;
constexpr int tile_rows = 6;

template <Finish finish>
HWY_INLINE V finished(V sum, const float* outputs, Size at) {
  if constexpr (finish == Finish::relu) return hn::Max(hn::Zero(d), sum);
  if constexpr (finish == Finish::relu_slope) {
    return hn::IfThenElseZero(hn::Gt(hn::Load(d, outputs + at), hn::Zero(d)), sum);
  }
  if constexpr (finish == Finish::tanh_slope) return through_tanh(sum, hn::Load(d, outputs + at));
  return sum;
}

/// R rows by C vectors of a product, held in registers from its start to its finish. Every way of
/// adding takes the terms in order of depth, so they all give the same bits.
template <int R, int C>
class Tile {
 public:
  HWY_INLINE Tile(const Product& p, Size row, Size column) : p_(p), row_(row), column_(column) {
    if (p.start == Start::add) {
      load(p.c.data + row * p.c.stride + column, p.c.stride);
    } else if (p.start == Start::bias) {
      load(p.bias + column, 0);
    } else {
      each([&](int r, int c) HWY_ATTR { sums_[r][c] = hn::Zero(d); });
    }
  }

  HWY_INLINE void add_all() {
    const float* a = p_.a.data + row_ * p_.a.row;
    const float* b = p_.b.data + column_;
    _Pragma("GCC unroll 2") for (Size k = p_.depth; k > 0; --k) {
      add(a, b);
      a += p_.a.column;
      b += p_.b.stride;
    }
  }

  /// Those of the first 64 terms whose bits are set.
  HWY_INLINE void add_marked(std::uint64_t marks) {
    const float* a = p_.a.data + row_ * p_.a.row;
    const float* b = p_.b.data + column_;
    for (; marks != 0; marks &= marks - 1) {
      const Size k = std::countr_zero(marks);
      add(a + k * p_.a.column, b + k * p_.b.stride);
    }
  }

  HWY_INLINE void add_listed() {
    const auto [starts, places, values] = p_.sparse_a;
    for (Size i = starts[row_]; i < starts[row_ + 1]; ++i) {
      add(values + i, p_.b.data + places[i] * p_.b.stride + column_);
    }
  }

  HWY_INLINE void finish() {
    switch (p_.finish) {
      case Finish::relu: return store<Finish::relu>();
      case Finish::relu_slope: return store<Finish::relu_slope>();
      case Finish::tanh_slope: return store<Finish::tanh_slope>();
      default: return store<Finish::none>();
    }
  }

 private:
  template <class Visit>
  HWY_INLINE static void each(const Visit& visit) {
    CANTER_UNROLL
    for (int r = 0; r < R; ++r) {
      CANTER_UNROLL
      for (int c = 0; c < C; ++c) visit(r, c);
    }
  }

  HWY_INLINE void add(const float* a, const float* b) {
    each([&](int r, int c) HWY_ATTR {
      sums_[r][c] =
          multiply_add(hn::Set(d, a[r * p_.a.row]), hn::Load(d, b + c * lanes), sums_[r][c]);
    });
  }

  HWY_INLINE void load(const float* from, Size stride) {
    each([&](int r, int c) HWY_ATTR { sums_[r][c] = hn::Load(d, from + r * stride + c * lanes); });
  }

  template <Finish finish>
  HWY_INLINE void store() {
    const Size first = row_ * p_.c.stride + column_;
    float* out = p_.c.data + first;
    each([&](int r, int c) HWY_ATTR {
      const Size at = r * p_.c.stride + c * lanes;
      hn::Store(finished<finish>(sums_[r][c], p_.outputs, first + at), d, out + at);
    });
  }

  const Product& p_;
  Size row_;
  Size column_;
  V sums_[R][C];  // NOLINT(*-avoid-c-arrays): std::array drops a vector type's attributes
};

enum class Terms : std::uint8_t { all, marked, listed };

/// The CPU cannot foresee a panel's jumps through a matrix that is in no cache. So a tile asks for
/// a later row of c, or for its share of the rows of b that follow this stage's.
HWY_INLINE void look_ahead(const Product& p, Size row, Size column, Size width, const float*& b) {
  if (p.streams == Streams::c) {
    for (Size i = 0; i < width; i += line) hwy::Prefetch(p.c.from(row + 6, column + i).data);
  } else if (p.streams == Streams::b) {
    for (Size i = 0; i < p.depth * width; i += p.rows * line, b += line) hwy::Prefetch(b);
  }
}

/// Tiles of R rows from `first` to `last`, and the columns from `column` on, a panel at a time so
/// that b's panel stays in the first-level cache. Fewer rows take wider panels, to keep the
/// multipliers busy.
template <int R, Terms terms = Terms::all,
          int C = (R * 8 <= max_sums / 2 + 2 ? 8
                   : R * 4 <= max_sums       ? 4
                                             : 2)>
HWY_NOINLINE void multiply_rows(const Product& product, Size first, Size last,
                                const std::uint64_t* marks = nullptr, Size column = 0) {
  const Product p = product;  // a copy, which the stores cannot alias
  [[maybe_unused]] const float* ahead = p.b.data + p.depth * p.b.stride;
  for (; column + C * lanes <= p.columns; column += C * lanes) {
    for (Size row = first; row < last; row += R) {
      Tile<R, C> tile(p, row, column);
      if constexpr (terms == Terms::all) tile.add_all();
      if constexpr (terms == Terms::marked) {
        look_ahead(p, row, column, C * lanes, ahead);
        tile.add_marked(marks[row - first]);
      }
      if constexpr (terms == Terms::listed) tile.add_listed();
      tile.finish();
    }
  }
  if constexpr (C * lanes > line) {
    if (column < p.columns) multiply_rows<R, terms, C / 2>(product, first, last, marks, column);
  }
}

void multiply_dense(const Product& p, Size row, Size last) {
  // One or two rows left over would idle the multipliers, so they share with the last full tile.
  const Size rows = last - row;
  const Size over = rows % tile_rows;
  const Size full = rows - over - (rows > tile_rows && (over == 1 || over == 2) ? tile_rows : 0);
  if (full > 0) multiply_rows<tile_rows>(p, row, row + full);
  row += full;
  if (const Size fours = (last - row) / 4 * 4; fours > 0 && over != 5) {
    multiply_rows<4>(p, row, row + fours);
    row += fours;
  }
  switch (last - row) {
    case 1: multiply_rows<1>(p, row, last); break;
    case 2: multiply_rows<2>(p, row, last); break;
    case 3: multiply_rows<3>(p, row, last); break;
    case 5: multiply_rows<5>(p, row, last); break;
    default: break;
  }
}

/// The part of a product that adds `count` terms of depth, from the `first` on.
Product stage(Product p, Size first, Size count) {
  p.a.data += first * p.a.column;
  p.b.data += first * p.b.stride;
  if (first > 0) p.start = Start::add;
  if (first + count < p.depth) p.finish = Finish::none;
  p.depth = std::min(count, p.depth - first);
  return p;
}

/// In a pass of its own, since its constants would push the sums out of the registers.
HWY_INLINE void finish_tanh(const Product& p) {
  for (Size r = 0; p.finish == Finish::tanh && r < p.rows; ++r) {
    float* values = p.c.data + r * p.c.stride;
    for (Size i = 0, columns = p.columns; i < columns; i += lanes)
      hn::Store(tanh(hn::Load(d, values + i)), d, values + i);
  }
}
