#pragma once

#include "canter/core/hide_macros.inc"
// Keep that first.

#include <torch/types.h>

#include "canter/core/tensor.hpp"
#include "canter/nn/network_spec.hpp"

namespace canter::libtorch {

/// libtorch's shapes. On macOS their numbers are of another type than a Shape's.
using Sizes = std::vector<std::int64_t>;

inline Sizes sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }
inline Shape shape_of(const torch::Tensor& tensor) {
  const Sizes sizes = tensor.sizes().vec();
  return {sizes.begin(), sizes.end()};
}

inline torch::ScalarType scalar_type(DType dtype) {
  return visit_dtype(dtype,
                     [](auto zero) { return c10::CppTypeToScalarType<decltype(zero)>::value; });
}

/// Shares the view's memory.
inline torch::Tensor borrow(const TensorView& view) {
  // NOLINTNEXTLINE(*-const-cast): libtorch has no tensor of const
  return torch::from_blob(const_cast<void*>(view.data), {view.rows, view.width},
                          scalar_type(view.dtype));
}
inline torch::Tensor borrow(MatrixView matrix) {
  return borrow(TensorView::of(matrix.data(), matrix.rows(), matrix.cols()));
}
inline torch::Tensor borrow(const Tensor& tensor) {
  return borrow(tensor.view()).view(sizes_of(tensor.shape()));
}

/// An input as a module takes it: float32 [rows, size], or for an image [rows, channels, height,
/// width], scaled on the device and with its channels last in memory. Frames are a second axis.
inline torch::Tensor as_input(const torch::Tensor& rows, const NetworkSpec::Input& input,
                              torch::Device device) {
  torch::Tensor x = rows.to(device);
  if (input.frames > 0) x = x.unflatten(1, {input.frames, -1});
  if (!input.image) return x;
  const auto [height, width, channels, shift, scale] = *input.image;
  x = x.to(torch::kFloat32, /*non_blocking=*/false, /*copy=*/true);
  if (shift != 0) x.sub_(shift);
  if (scale != 1) x.mul_(scale);
  return x.unflatten(-1, {height, width, channels}).movedim(-1, -3);
}

inline torch::Tensor as_input(const TensorView& view, const NetworkSpec::Input& input,
                              torch::Device device) {
  return as_input(borrow(view), input, device);
}

/// A copy: float32 for floating types, and int64 for the rest.
inline Tensor copy_of(const torch::Tensor& source) {
  Tensor copy(source.is_floating_point() ? DType::float32 : DType::int64, shape_of(source));
  borrow(copy).copy_(source.detach());
  return copy;
}

}  // namespace canter::libtorch

#include "canter/core/restore_macros.inc"
