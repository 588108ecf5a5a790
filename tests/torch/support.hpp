#pragma once

#include <ATen/Parallel.h>
#include <canter/torch/convert.hpp>
#include <canter/torch/module.hpp>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/utils/clip_grad.h>
#include <torch/optim.h>

#undef CHECK  // libtorch's logging has one too
#include "../support.hpp"

namespace canter::test {

inline torch::Tensor leaf(const Matrix& values) {
  return libtorch::borrow(TensorView::of(values.data(), values.rows(), values.cols()))
      .clone()
      .requires_grad_();
}

/// The largest difference, relative to the largest value if that is over 1.
inline double difference(const torch::Tensor& expected, const float* actual) {
  const torch::Tensor flat = expected.detach().reshape({1, -1});
  const torch::Tensor given = libtorch::borrow(TensorView::of(actual, 1, flat.numel()));
  return ((flat - given).abs().max() / flat.abs().max().clamp_min(1)).item<double>();
}

}  // namespace canter::test
