#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "canter/core/array.hpp"
#include "canter/core/error.hpp"

namespace canter {

enum class DType : std::uint8_t { uint8, int32, int64, uint64, float32, float64 };

std::string_view name_of(DType dtype);

template <class T>
consteval DType dtype_of() {
  using U = std::remove_const_t<T>;
  if (std::is_same_v<U, float>) return DType::float32;
  if (std::is_same_v<U, double>) return DType::float64;
  if (std::is_unsigned_v<U> && sizeof(U) == 1) return DType::uint8;
  if (std::is_integral_v<U> && std::is_signed_v<U> && sizeof(U) == 4) return DType::int32;
  if (std::is_integral_v<U> && sizeof(U) == 8) {
    return std::is_signed_v<U> ? DType::int64 : DType::uint64;
  }
  throw std::logic_error("no DType holds this type");
}

/// Calls `visit` with a zero of the C++ type that `dtype` stands for.
template <class Visit>
decltype(auto) visit_dtype(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::uint8: return visit(std::uint8_t{});
    case DType::int32: return visit(std::int32_t{});
    case DType::int64: return visit(std::int64_t{});
    case DType::uint64: return visit(std::uint64_t{});
    case DType::float64: return visit(double{});
    case DType::float32: break;
  }
  return visit(float{});
}

inline bool is_real(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

inline Index size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return static_cast<Index>(sizeof zero); });
}

using Shape = std::vector<Index>;

/// Consecutive rows of a Tensor, or of any row-major array.
struct TensorView {
  DType dtype = DType::float32;
  const void* data = nullptr;
  Index rows = 0;
  Index width = 0;  ///< elements in a row

  static TensorView of(const float* data, Index rows, Index width) {
    return {.dtype = DType::float32, .data = data, .rows = rows, .width = width};
  }
};

/// An owned, row-major array whose type and shape are run-time values. Its first axis can grow.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType dtype, Shape shape);

  template <class T>
  static Tensor of(std::span<const T> values, Shape shape) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    if (tensor.size() != std::ssize(values)) {
      fail("{} values do not fill the shape {}", values.size(), tensor.shape());
    }
    std::ranges::copy(values, tensor.values<T>().begin());
    return tensor;
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  Index rows() const { return rows_; }
  Index width() const { return width_; }
  Index size() const { return rows_ * width_; }

  /// Keeps the rows that are there. Memory is never given back, so regrowing is free.
  void resize(Index rows) {
    if (rows * row_bytes_ > std::ssize(bytes_)) reserve(rows + rows_ / 2);
    rows_ = shape_[0] = rows;
  }
  void reserve(Index rows);

  template <class T>
  std::span<T> values() {
    return {typed<T>(bytes_.data()), static_cast<std::size_t>(size())};
  }
  template <class T>
  std::span<const T> values() const {
    return {typed<const T>(bytes_.data()), static_cast<std::size_t>(size())};
  }
  template <class T>
  std::span<T> row(Index index) {
    return values<T>().subspan(index * width_, width_);
  }
  template <class T>
  std::span<const T> row(Index index) const {
    return values<T>().subspan(index * width_, width_);
  }

  std::span<std::byte> bytes() { return std::span(bytes_).first(rows_ * row_bytes_); }
  std::span<const std::byte> bytes() const { return std::span(bytes_).first(rows_ * row_bytes_); }

  std::span<std::byte> row_bytes(Index index) {
    return bytes().subspan(index * row_bytes_, row_bytes_);
  }
  std::span<const std::byte> row_bytes(Index index) const {
    return bytes().subspan(index * row_bytes_, row_bytes_);
  }

  /// An element, whatever the type.
  double number(Index row, Index column) const;
  /// Copies in a row of as many elements. Only float32 and float64 convert, and only to each other.
  [[nodiscard]] bool copy_row(Index to, const Tensor& source, Index from);

  MatrixView matrix() { return matrix(0, rows_); }
  ConstMatrixView matrix() const { return matrix(0, rows_); }
  MatrixView matrix(Index first, Index rows) {
    return {values<float>().data() + first * width_, rows, width_};
  }
  ConstMatrixView matrix(Index first, Index rows) const {
    return {values<float>().data() + first * width_, rows, width_};
  }
  VectorView vector() { return {values<float>().data(), size()}; }
  ConstVectorView vector() const { return {values<float>().data(), size()}; }

  TensorView view() const { return view(0, rows_); }
  TensorView view(Index first, Index rows) const {
    return {
        .dtype = dtype_, .data = bytes_.data() + first * row_bytes_, .rows = rows, .width = width_};
  }

  /// Becomes the given rows of `source`, whose rows are like this one's. `source` may be this
  /// tensor if `indices` ascend.
  void gather(const Tensor& source, std::span<const int> indices);

  /// Bit for bit.
  bool operator==(const Tensor& other) const;

 private:
  template <class T, class Byte>
  T* typed(Byte* bytes) const {
    if (dtype_of<T>() != dtype_) fail_dtype(dtype_of<T>());
    return reinterpret_cast<T*>(bytes);
  }
  [[noreturn]] void fail_dtype(DType asked) const;  // out of line, so that accessors are inlined

  DType dtype_ = DType::float32;
  Shape shape_{0};
  Index rows_ = 0;
  Index width_ = 1;
  Index row_bytes_ = sizeof(float);
  Buffer<std::byte> bytes_;
};

}  // namespace canter
