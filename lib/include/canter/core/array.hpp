#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

namespace canter {

using Index = Eigen::Index;
using Vector = Eigen::ArrayXf;
/// One sample a row.
using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

using VectorView = Eigen::Map<Vector>;
using ConstVectorView = Eigen::Map<const Vector>;
using MatrixView = Eigen::Map<Matrix>;
using ConstMatrixView = Eigen::Map<const Matrix>;

/// Parameter types: they bind to a view without a copy, and convert any other layout.
using VectorIn = const Eigen::Ref<const Vector>&;
using MatrixIn = const Eigen::Ref<const Matrix>&;

/// Starts every buffer on a cache line. Eigen splits a loop by its address, so equal alignment is
/// also what makes two runs round alike.
template <class T>
struct CacheAligned {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};

  CacheAligned() = default;
  template <class U>
  explicit CacheAligned(const CacheAligned<U>& /*other*/) {}

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), alignment)); }
  void deallocate(T* pointer, std::size_t /*n*/) { ::operator delete(pointer, alignment); }
  bool operator==(const CacheAligned&) const = default;
};

template <class T>
using Buffer = std::vector<T, CacheAligned<T>>;

/// Floats that are lent out in any shape, and are reallocated only to grow.
class Scratch {
 public:
  float* reserve(Index size) {
    if (std::ssize(values_) < size) values_.resize(size);
    return values_.data();
  }
  VectorView vector(Index size) { return {reserve(size), size}; }
  MatrixView matrix(Index rows, Index columns) { return {reserve(rows * columns), rows, columns}; }
  void assign(MatrixIn from);
  float* data() { return values_.data(); }
  const float* data() const { return values_.data(); }

 private:
  Buffer<float> values_;
};

// Eigen's SIMD code, compiled once. The formulas in headers are loops around these, since each of
// Eigen's expressions would lengthen the build of every file that includes it.
void exp_of_each(VectorView values);
void log_of_each(VectorView values);
float dot(ConstVectorView a, ConstVectorView b);

/// Reads the exponent's bits, which vectorises and survives a host's -ffast-math.
inline bool is_finite(float value) {
  constexpr std::uint32_t exponent = 0x7F800000;
  return (std::bit_cast<std::uint32_t>(value) & exponent) != exponent;
}

/// As float32, which is what networks and losses work in.
template <class Real>
bool all_finite(const Real* values, std::size_t count) {
  unsigned bad = 0;
  for (std::size_t i = 0; i < count; ++i)
    bad |= static_cast<unsigned>(!is_finite(static_cast<float>(values[i])));
  return bad == 0;
}
inline bool all_finite(std::span<const float> values) {
  return all_finite(values.data(), values.size());
}

/// For messages. Printing would give "nan" or "-nan".
inline const char* describe_nonfinite(float value) {
  if ((std::bit_cast<std::uint32_t>(value) & 0x7FFFFFU) != 0) return "NaN";
  return value > 0 ? "infinity" : "minus infinity";
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

}  // namespace canter
