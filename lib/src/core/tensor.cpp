#include "canter/core/tensor.hpp"

#include <array>
#include <cstring>

namespace canter {

std::string_view name_of(DType dtype) {
  constexpr std::array names{"uint8", "int32", "int64", "uint64", "float32", "float64"};
  return names.at(static_cast<std::size_t>(dtype));
}

Tensor::Tensor(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
  if (shape_.empty()) shape_ = {1};
  if (std::ranges::min(shape_) < 0) fail("the shape {} has a negative length", shape_);
  auto row_bytes = static_cast<double>(size_of(dtype));
  for (const Index length : std::span(shape_).subspan(1)) {
    require_memory(row_bytes *= static_cast<double>(length), "one row of an array");
    width_ *= length;
  }
  row_bytes_ = width_ * size_of(dtype);
  rows_ = shape_[0];
  reserve(rows_);
}

void Tensor::reserve(Index rows) {
  require_memory(static_cast<double>(rows) * static_cast<double>(row_bytes_), "an array");
  if (rows * row_bytes_ <= std::ssize(bytes_)) return;
  bytes_.reserve(rows * row_bytes_);
  bytes_.resize(rows * row_bytes_);
}

void Tensor::fail_dtype(DType asked) const {
  fail("an array of {} was used as one of {}", name_of(dtype_), name_of(asked));
}

bool Tensor::copy_row(Index to, const Tensor& source, Index from) {
  if (source.width_ != width_) return false;
  if (source.dtype_ == dtype_) {
    std::ranges::copy(source.row_bytes(from), row_bytes(to).begin());
  } else if (!is_real(dtype_) || !is_real(source.dtype_)) {
    return false;
  } else if (dtype_ == DType::float64) {
    std::ranges::copy(source.row<float>(from), row<double>(to).begin());
  } else {
    std::ranges::copy(source.row<double>(from), row<float>(to).begin());
  }
  return true;
}

void Tensor::gather(const Tensor& source, std::span<const int> indices) {
  resize(std::ssize(indices));
  const auto copy_rows = [&](auto bytes) {
    std::byte* to = bytes_.data();
    const std::byte* from = source.bytes_.data();
    for (const int index : indices) {
      std::memmove(to, from + static_cast<Index>(index) * bytes, bytes);
      to += bytes;
    }
  };
  // With a constant size the copy is one or two instructions in place of a call.
  switch (row_bytes_) {
    case 0: return;
    case 4: return copy_rows(std::integral_constant<Index, 4>());
    case 8: return copy_rows(std::integral_constant<Index, 8>());
    case 12: return copy_rows(std::integral_constant<Index, 12>());
    case 16: return copy_rows(std::integral_constant<Index, 16>());
    default: return copy_rows(row_bytes_);
  }
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         std::ranges::equal(bytes(), other.bytes());
}

double Tensor::number(Index row, Index column) const {
  return visit_dtype(dtype_, [&](auto zero) {
    return static_cast<double>(this->row<decltype(zero)>(row)[column]);
  });
}

}  // namespace canter
