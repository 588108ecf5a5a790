#pragma once

#include <string>
#include <vector>

#include "canter/nn/network_spec.hpp"
#include "nn/kernels.hpp"

namespace canter {

/// Where each layer lies in one flat array. Weights, gradients and an optimiser's moments all have
/// this layout, so that a step over them is a single loop.
///
/// A hidden layer's weights are [inputs][outputs], so its outputs fill vectors. A head is narrow,
/// so its weights are [outputs][inputs].
class DenseLayout {
 public:
  struct Layer {
    std::string name;
    Index inputs;
    Index outputs;
    Index weights;  ///< offset
    Index stride;
    Index bias;  ///< offset

    bool operator==(const Layer&) const = default;
  };

  explicit DenseLayout(const NetworkSpec& spec) {
    Index width = spec.input_size();
    for (const int outputs : spec.hidden) {
      hidden.push_back(place(fmt::format("hidden.{}", hidden.size()), width, outputs, false));
      width = outputs;
    }
    for (const auto& head : spec.heads) heads.push_back(place(head.name, width, head.size, true));
  }

  /// Rows an even number of lines apart crowd into few sets of the cache.
  static Index odd_stride(Index width) {
    return (ceil_div(width, kernels::line) | 1) * kernels::line;
  }
  /// Narrow weights fit the cache anyway, and padding them would slow the optimiser.
  static Index weight_stride(Index width) {
    return width < 128 ? kernels::padded(width) : odd_stride(width);
  }

  /// In torch's names and shapes.
  NamedTensors unpack(const Buffer<float>& flat) const {
    NamedTensors tensors;
    for_each_block(flat.data(),
                   [&](const std::string& name, const Shape& shape, const auto& block) {
                     (tensors[name] = Tensor(DType::float32, shape)).matrix() = block;
                   });
    return tensors;
  }

  void pack(const NamedTensors& tensors, Buffer<float>& flat) const {
    for_each_block(flat.data(), [&](const std::string& name, const Shape& /*shape*/, auto block) {
      block = tensors.at(name).matrix();
    });
  }

  std::vector<Layer> hidden;
  std::vector<Layer> heads;
  Index size = 0;

 private:
  Layer place(std::string name, Index inputs, Index outputs, bool is_head) {
    const Index stride = weight_stride(is_head ? inputs : outputs);
    const Index weights = size;
    // Whole blocks of four rows, for the transpose.
    const Index bias = weights + stride * (is_head ? outputs : 4 * ceil_div(inputs, 4));
    size = bias + kernels::padded(outputs);
    return {.name = std::move(name),
            .inputs = inputs,
            .outputs = outputs,
            .weights = weights,
            .stride = stride,
            .bias = bias};
  }

  template <class Float, class Visit>
  void for_each_block(Float* flat, Visit visit) const {
    using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    using Block =
        Eigen::Map<std::conditional_t<std::is_const_v<Float>, const Matrix, Matrix>, 0, Stride>;
    const auto visit_layer = [&](const Layer& layer, const Stride& stride) {
      if (layer.inputs > 0) {
        visit(layer.name + ".weight", Shape{layer.outputs, layer.inputs},
              Block(flat + layer.weights, layer.outputs, layer.inputs, stride));
      }
      visit(layer.name + ".bias", Shape{layer.outputs},
            Block(flat + layer.bias, layer.outputs, 1, Stride(1, 1)));
    };
    for (const Layer& layer : hidden) visit_layer(layer, Stride(1, layer.stride));
    for (const Layer& layer : heads) visit_layer(layer, Stride(layer.stride, 1));
  }
};

}  // namespace canter
