// The pass back through a Gated layer.
//
// With m[r][j] = 1 where ReLU j is open in row r, that ReLU's gradient is g[r] w[j] m[r][j]. So
//   dW[i][j] = w[j] sum_r m[r][j] (g[r] x[r][i]),   dx[r][i] = g[r] sum_j m[r][j] (w[j] W[i][j]):
// each only sums a choice of rows, which a table does with a quarter of the operations.

/// One cache line of up to 64 scaled rows, summed in every way that four neighbours can be chosen.
/// This is the method of the Four Russians (Arlazarov et al. 1970).
class SubsetSums {
 public:
  // NOLINTNEXTLINE(*-member-init): the loop fills it
  HWY_INLINE SubsetSums(Rows<const float> rows, const float* scales, Size count) {
    for (Size group = 0; group < 16; ++group) {
      for (Size i = 0; i < line; i += lanes) {
        V sums[16];  // NOLINT(*-avoid-c-arrays)
        sums[0] = hn::Zero(d);
        CANTER_UNROLL
        for (Size bit = 0; bit < 4; ++bit) {
          const Size k = std::min(4 * group + bit, count - 1);  // none past it is ever chosen
          const V row = hn::Load(d, rows.data + k * rows.stride + i);
          CANTER_UNROLL
          for (Size without = 0; without < 1 << bit; ++without)
            sums[without + (1 << bit)] = hn::MulAdd(hn::Set(d, scales[k]), row, sums[without]);
        }
        CANTER_UNROLL
        for (Size subset = 0; subset < 16; ++subset)
          hn::Store(sums[subset], d, &sums_[group][subset * line + i]);
      }
    }
  }

  /// Calls `visit(i, sum)` for each vector of the line, with the sum of the rows that are marked.
  template <class Visit>
  HWY_INLINE void sum(std::uint64_t marks, const Visit& visit) const {
    V sums[2][line / lanes];  // NOLINT(*-avoid-c-arrays)
    CANTER_UNROLL
    for (Size group = 0; group < 16; ++group) {
      const float* chosen = &sums_[group][(marks >> 4 * group & 15U) * line];
      CANTER_UNROLL
      for (Size i = 0; i < line; i += lanes) {
        V& sum = sums[group % 2][i / lanes];
        sum = group < 2 ? hn::Load(d, chosen + i) : hn::Add(sum, hn::Load(d, chosen + i));
      }
    }
    CANTER_UNROLL
    for (Size i = 0; i < line; i += lanes)
      visit(i, hn::Add(sums[0][i / lanes], sums[1][i / lanes]));
  }

 private:
  alignas(64) std::array<std::array<float, 16 * line>, 16> sums_;
};

/// The most rows that `backward_gated` takes at once. It takes 64 units.
constexpr Size gated_rows = 256;

HWY_NOINLINE void add_gated_weight_gradients(const Gated& layer) {
  const Gated p = layer;                                             // which stores cannot alias
  std::array<std::array<std::uint64_t, 64>, gated_rows / 64> marks;  // NOLINT(*-member-init)
  for (Size j = 0; j < p.units; j += lanes) {
    V sum = hn::Zero(d);
    for (Size row = 0; row < p.rows; row += 64) {
      mark_columns(p.outputs.data + row * p.outputs.stride + j, p.outputs.stride,
                   std::min<Size>(64, p.rows - row), &marks[row / 64][j],
                   [&](Size k, auto is_open) HWY_ATTR {
                     const V more = hn::Add(sum, hn::Set(d, p.head_gradients[row + k]));
                     sum = hn::IfThenElse(is_open, more, sum);
                   });
    }
    float* bias = p.bias_gradients + j;
    hn::Store(hn::MulAdd(hn::Load(d, p.head_weights + j), sum, hn::Load(d, bias)), d, bias);
  }

  for (Size first = 0; first < p.width; first += line) {
    alignas(64) std::array<float, 64 * line> by_unit;   // NOLINT(*-member-init)
    alignas(64) std::array<float, 64 * line> by_input;  // NOLINT(*-member-init)
    for (Size row = 0; row < p.rows; row += 64) {
      const SubsetSums table(p.inputs.from(row, first), p.head_gradients + row,
                             std::min<Size>(64, p.rows - row));
      for (Size j = 0; j < p.units; ++j) {
        table.sum(marks[row / 64][j], [&](Size i, V sum) HWY_ATTR {
          float* total = &by_unit[j * line + i];
          hn::Store(row == 0 ? sum : hn::Add(sum, hn::Load(d, total)), d, total);
        });
      }
    }
    transpose({.data = by_unit.data(), .stride = line}, {.data = by_input.data(), .stride = 64},
              p.units, line);
    for (Size i = 0; i < std::min(line, p.width - first); ++i) {
      for (Size j = 0; j < p.units; j += lanes) {
        float* out = p.weight_gradients.from(first + i, j).data;
        const V sum = hn::Load(d, &by_input[i * 64 + j]);
        hn::Store(hn::MulAdd(hn::Load(d, p.head_weights + j), sum, hn::Load(d, out)), d, out);
      }
    }
  }
}

HWY_NOINLINE void write_gated_deltas(const Gated& layer, Start start) {
  const Gated p = layer;
  std::array<std::uint64_t, gated_rows> marks;  // NOLINT(*-member-init)
  mark_rows(p.outputs.data, p.outputs.stride, p.rows, p.units, marks.data());
  for (Size first = 0; first < p.width; first += line) {
    const SubsetSums table(p.transposed_weights.from(0, first), p.head_weights, p.units);
    for (Size row = 0; row < p.rows; ++row) {
      table.sum(marks[row], [&](Size i, V sum) HWY_ATTR {
        const Size at = row * p.inputs.stride + first + i;
        const V so_far = start == Start::add ? hn::Load(d, p.deltas + at) : hn::Zero(d);
        const V delta = hn::MulAdd(hn::Set(d, p.head_gradients[row]), sum, so_far);
        hn::Store(finished<Finish::relu_slope>(delta, p.inputs.data, at), d, p.deltas + at);
      });
    }
  }
}

void backward_gated(const Gated& p) {
  for (Size row = 0; row < p.rows; row += gated_rows) {
    for (Size unit = 0; unit < p.units; unit += 64) {
      const Gated part{.inputs = p.inputs.from(row, 0),
                       .outputs = p.outputs.from(row, unit),
                       .transposed_weights = p.transposed_weights.from(unit, 0),
                       .head_weights = p.head_weights + unit,
                       .head_gradients = p.head_gradients + row,
                       .weight_gradients = p.weight_gradients.from(0, unit),
                       .bias_gradients = p.bias_gradients + unit,
                       .deltas = p.deltas + row * p.inputs.stride,
                       .rows = std::min(gated_rows, p.rows - row),
                       .width = p.width,
                       .units = std::min<Size>(64, p.units - unit)};
      add_gated_weight_gradients(part);
      write_gated_deltas(part, unit == 0 ? Start::zero : Start::add);
    }
  }
}
