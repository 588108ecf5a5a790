#pragma once

#include "nn/layer_context.hpp"

namespace canter::native {

/// Layer normalisation (Ba et al. 2016), and the activation after it.
class LayerNorm {
 public:
  struct Tape {
    explicit Tape(Index width) : standardized(width) {}

    Activations standardized;  ///< the layer before writes its outputs here
    Scratch scales;            ///< 1 / deviation, for each row
  };

  LayerNorm(const NetworkLayer& layer, ParameterLayout& layout)
      : width_(layer.outputs), gains_(layout.reserve(width_)), biases_(layout.reserve(width_)) {
    const auto parameters = layer.parameters();
    layout.bind(parameters[0], gains_);
    layout.bind(parameters[1], biases_);
  }

  void forward(const LayerContext& context, Tape& tape, Index rows, Finish activation,
               Rows<float> outputs) const {
    context.kernels.normalize(of(context, tape, rows), context.parameters.at(biases_),
                              NetworkLayer::norm_epsilon, activation, outputs);
  }

  /// Turns the deltas before the activation into those of the layer before.
  void backward(const LayerContext& context, Tape& tape, Index rows, Rows<float> deltas) const {
    if (context.gradients != nullptr) context.add_bias_gradients(biases_, deltas, width_, rows);
    context.kernels.normalize_backward(
        of(context, tape, rows), deltas,
        context.gradients != nullptr ? context.gradients + gains_ : nullptr);
  }

 private:
  kernels::Normalization of(const LayerContext& context, Tape& tape, Index rows) const {
    return {.values = tape.standardized.rows(rows),
            .scales = tape.scales.reserve(rows),
            .gains = context.parameters.at(gains_),
            .rows = rows,
            .width = width_};
  }

  Index width_;
  Index gains_;  // offsets
  Index biases_;
};

}  // namespace canter::native
