#pragma once

#include <torch/types.h>

#include "canter/core/tensor.hpp"

namespace canter::libtorch {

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
  return borrow(tensor.view()).view(tensor.shape());
}

/// A copy: float32 for floating types, and int64 for the rest.
inline Tensor copy_of(const torch::Tensor& source) {
  Tensor copy(source.is_floating_point() ? DType::float32 : DType::int64,
              Shape(source.sizes().begin(), source.sizes().end()));
  borrow(copy).copy_(source.detach());
  return copy;
}

}  // namespace canter::libtorch
