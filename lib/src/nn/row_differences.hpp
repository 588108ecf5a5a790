#pragma once

#include "nn/layer_context.hpp"

namespace canter::native {

/// Images' features as the first row, x_0, and each other's difference from it. Where a scene keeps
/// its background most differences are zero, which a product skips:
///   y_r = y_0 + (x_r - x_0) W,   dW = x_0' sum_r delta_r + sum_r (x_r - x_0)' delta_r.
/// A row's rounding then depends on its batch, so this is for training alone. Its products are
/// float32, which can skip terms, in any precision.
class RowDifferences {
 public:
  /// From padded rows. It stays unused unless a few of them show that it would pay.
  void assign(const LayerContext& context, Strided features, Index rows, const Affine& affine) {
    const Index width = affine.rows;
    is_used_ = false;
    if (!context.is_training || rows < kernels::line) return;
    values_.reserve(rows *
                    features.row);  // even if unused, so that a later batch allocates nothing
    first_deltas_.reserve(affine.columns);
    const auto row = [&](Index i) {
      return ConstVectorView(features.data + i * features.row, width);
    };
    Index changed = 0;
    Index nonzero = 0;
    for (const Index i : {rows / 2, rows - 1}) {
      changed += (row(i) != row(0)).count();
      nonzero += (row(i) != 0).count();
    }
    is_used_ = 4 * changed < 3 * nonzero && (context.bfloat16 == nullptr || 2 * changed < width);
    if (!is_used_) return;
    stride_ = features.row;
    VectorView(values_.data(), width) = row(0);
    for (Index i = 1; i < rows; ++i)
      VectorView(values_.data() + i * stride_, width) = row(i) - row(0);
  }

  /// For a product of those features that starts from a bias.
  void multiply(const LayerContext& context, Product product) const {
    if (!is_used_) return context.multiply(product);
    Product finishing = product;
    product.a = {.data = values_.data(), .row = stride_};
    product.start = Start::zero;
    product.finish = Finish::none;
    context.kernels.multiply(product);
    VectorView first(product.c.data, product.columns);
    first += ConstVectorView(product.bias, product.columns);
    for (Index i = 1; i < product.rows; ++i)
      VectorView(product.c.from(i, 0).data, product.columns) += first;
    finishing.depth = 0;
    finishing.start = Start::add;
    finishing.many_zeros = false;
    context.kernels.multiply(finishing);
  }

  /// Returns false if it is unused. It leaves the deltas as they were.
  bool add_weight_gradients(const LayerContext& context, const Affine& affine, Rows<float> deltas,
                            Index rows) {
    if (!is_used_) return false;
    VectorView first(deltas.data, affine.columns);
    const VectorView saved = first_deltas_.vector(affine.columns) = first;
    for (Index i = 1; i < rows; ++i) first += VectorView(deltas.from(i, 0).data, affine.columns);
    LayerContext exact = context;
    exact.bfloat16 = nullptr;
    exact.add_weight_gradients(context.gradients_of(affine),
                               {.data = values_.data(), .row = stride_}, affine.rows, deltas,
                               affine.columns, rows, /*many_zeros=*/true);
    first = saved;
    return true;
  }

 private:
  Scratch values_;
  Scratch first_deltas_;
  Index stride_ = 0;
  bool is_used_ = false;
};

}  // namespace canter::native
