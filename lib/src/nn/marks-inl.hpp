// Finds the values that are not zero.

/// A NaN is not zero, though Highway's Ne says otherwise on some targets.
HWY_INLINE auto is_nonzero(V values) { return hn::Not(hn::Eq(values, hn::Zero(d))); }

/// A bit for each of the first `count` values, at most 64, that is not zero. It reads whole
/// vectors.
HWY_INLINE std::uint64_t mark_nonzeros(const float* values, Size count) {
  std::uint64_t marks = 0;
  _Pragma("GCC unroll 8") for (Size i = 0; i < count; i += lanes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(d, is_nonzero(hn::LoadU(d, values + i)),
                      reinterpret_cast<std::uint8_t*>(&bits));
    marks |= bits << i;
  }
  return count < 64 ? marks & ((std::uint64_t{1} << count) - 1) : marks;
}

/// The same for each of `rows`.
HWY_INLINE void mark_rows(const float* values, Size stride, Size rows, Size count,
                          std::uint64_t* marks) {
  if (count == 64) {  // as a constant, which unrolls
    for (Size i = 0; i < rows; ++i) marks[i] = mark_nonzeros(values + i * stride, 64);
  } else {
    for (Size i = 0; i < rows; ++i) marks[i] = mark_nonzeros(values + i * stride, count);
  }
}

/// The same down the columns of a vector's width, into `marks[0]` to `marks[lanes - 1]`. It calls
/// `visit(k, mask)` with the lanes of each row k that it marks.
template <class Visit>
HWY_INLINE void mark_columns(const float* values, Size stride, Size count, std::uint64_t* marks,
                             const Visit& visit) {
  const hn::RebindToUnsigned<D> du;
  HWY_ALIGN std::array<std::uint32_t, 2 * lanes> halves{};
  for (Size half = 0; 32 * half < count; ++half) {
    auto bits = hn::Zero(du);
    auto bit = hn::Set(du, 1);
    for (Size k = 32 * half; k < std::min(count, 32 * half + 32); ++k) {
      const auto marked = is_nonzero(hn::Load(d, values + k * stride));
      bits = hn::Or(bits, hn::IfThenElseZero(hn::RebindMask(du, marked), bit));
      bit = hn::Add(bit, bit);
      visit(k, marked);
    }
    hn::Store(bits, du, halves.data() + half * lanes);
  }
  for (Size i = 0; i < lanes; ++i) marks[i] = halves[i] | std::uint64_t{halves[lanes + i]} << 32U;
}
