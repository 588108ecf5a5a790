#pragma once

#include "nn/bfloat16.hpp"
#include "nn/native_parameters.hpp"

namespace canter::native {

using kernels::Finish;
using kernels::Product;
using kernels::Rows;
using kernels::Start;
using kernels::Strided;

inline Strided in_place(const TensorView& input) {
  return {.data = static_cast<const float*>(input.data), .row = input.width};
}

/// A layer's outputs, or their gradients, for a batch. Their padding is zeros.
class Activations {
 public:
  explicit Activations(Index width) : stride_(odd_stride(width)) {}
  Rows<float> rows(Index count) {
    return {.data = values_.reserve(count * stride_), .stride = stride_};
  }

 private:
  Index stride_;
  Scratch values_;
};

/// Memory that a layer needs only while it runs.
struct LayerScratch {
  Scratch narrowed;
  Scratch transposed_deltas;
  Scratch band;
};

/// What every layer works with in one pass, and the products that they have in common.
struct LayerContext {
  const kernels::Kernels& kernels;
  const Parameters& parameters;
  LayerScratch& scratch;
  bool is_training;
  const kernels::BFloat16* bfloat16 = nullptr;  ///< null is float32
  float* gradients = nullptr;                   ///< going back; null leaves them alone

  /// In the pass's precision, but for a product so thin that narrowing it would take longer.
  void multiply(const Product& product) const {
    if (bfloat16 == nullptr || std::min(product.rows, product.depth) < kernels::line ||
        product.sparse_a.starts != nullptr) {
      return kernels.multiply(product);
    }
    bfloat16->multiply(product, scratch.narrowed.reserve(kernels::BFloat16::room_for(product)));
  }

  Rows<float> gradients_of(const Affine& affine) const {
    return {.data = gradients + affine.weights, .stride = affine.stride};
  }

  /// For weights that lie as [inputs][outputs]: dW += transpose(inputs) * deltas.
  void add_weight_gradients(Rows<float> to, Strided inputs, Index width, Rows<const float> deltas,
                            Index columns, Index rows, bool many_zeros = false,
                            kernels::Lists sparse = {}) const {
    multiply({.a = inputs.transposed(),
              .b = deltas,
              .c = to,
              .rows = width,
              .columns = padded(columns),
              .depth = rows,
              .start = Start::add,
              .many_zeros = many_zeros,
              .sparse_a = sparse});
  }

  /// A bias is the weight of an input that is always 1.
  void add_bias_gradients(Index bias, Rows<const float> deltas, Index columns, Index rows) const {
    static constexpr float one = 1;
    add_weight_gradients({.data = gradients + bias, .stride = 0},
                         {.data = &one, .row = 0, .column = 0}, 1, deltas, columns, rows);
  }

  /// Whether a first layer that passes deltas back should keep a transpose. A large one can be most
  /// of the network, and transposing it after every step would cost more than it saves.
  static bool suits_transpose(Index rows, Index columns) { return rows * columns <= 1 << 19; }

  /// to = deltas * transpose(W), for a first layer. With no such transpose, it transposes the
  /// deltas, and then each band of W * transpose(deltas). Both must have rows up to a multiple of
  /// four.
  void pass_to_inputs(const Affine& affine, Rows<const float> deltas, Rows<float> to, Index rows,
                      bool many_zeros = false) const {
    if (affine.transpose >= 0) {
      return multiply({.a = deltas,
                       .b = parameters.transpose_of(affine),
                       .c = to,
                       .rows = rows,
                       .columns = padded(affine.rows),
                       .depth = affine.columns,
                       .many_zeros = many_zeros});
    }
    constexpr Index band = 96;
    const Index stride = odd_stride(rows);
    const Rows<float> by_unit{
        .data = scratch.transposed_deltas.reserve(padded(affine.columns) * stride),
        .stride = stride};
    const Rows<float> by_input{.data = scratch.band.reserve(band * stride), .stride = stride};
    kernels.transpose(deltas, by_unit, in_fours(rows), in_fours(affine.columns));
    for (Index first = 0; first < affine.rows; first += band) {
      const Index count = in_fours(std::min(band, affine.rows - first));
      multiply({.a = parameters.weights_of(affine).from(first, 0),
                .b = by_unit,
                .c = by_input,
                .rows = count,
                .columns = padded(rows),
                .depth = affine.columns});
      kernels.transpose(by_input, to.from(0, first), count, in_fours(rows));
    }
  }
};

}  // namespace canter::native
