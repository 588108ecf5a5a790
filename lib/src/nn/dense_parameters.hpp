#pragma once

#include <span>
#include <utility>
#include <vector>

#include "nn/dense_layout.hpp"
#include "nn/kernels.hpp"

namespace canter {

/// A dense network's weights, the transposes that its backward pass reads, and each thread's
/// gradients. Every change to the weights goes through it, which keeps the transposes true.
class DenseParameters {
 public:
  using Layer = DenseLayout::Layer;

  DenseParameters(DenseLayout layout, const kernels::Kernels& kernels)
      : kernels_(&kernels), layout_(std::move(layout)), weights_(layout_.size) {
    gradients_.assign(1, {.values = weights_});
    for (const Layer& layer : layout_.hidden) {
      const bool needed = !transposes_.empty();  // nothing flows back through the first layer
      transposes_.emplace_back(
          needed ? kernels::padded(layer.outputs) * DenseLayout::weight_stride(layer.inputs) : 0);
    }
  }

  const DenseLayout& layout() const { return layout_; }
  const Buffer<float>& weights() const { return weights_; }
  const float* bias_of(const Layer& layer) const { return weights_.data() + layer.bias; }
  kernels::Rows<const float> weights_of(const Layer& layer) const {
    return {.data = weights_.data() + layer.weights, .stride = layer.stride};
  }
  kernels::Rows<const float> transpose_of(std::size_t hidden) const {
    return {.data = transposes_[hidden].data(),
            .stride = DenseLayout::weight_stride(layout_.hidden[hidden].inputs)};
  }

  void set_threads(int threads) {
    summed_gradients();
    gradients_.resize(threads, {.values = Buffer<float>(layout_.size)});
  }

  /// The sums that a thread adds to.
  float* gradients_of(int thread) {
    if (thread < 0 || thread >= std::ssize(gradients_)) {
      fail("a tape of thread {} needs set_threads({}) or more", thread, thread + 1);
    }
    gradients_[thread].used = true;
    return gradients_[thread].values.data();
  }

  /// Moves every thread's sums into the first's, in a fixed order.
  Buffer<float>& summed_gradients() {
    for (Gradients& other : std::span(gradients_).subspan(1)) {
      if (!std::exchange(other.used, false)) continue;
      kernels_->drain(other.values.data(), gradients_[0].values.data(), layout_.size);
    }
    return gradients_[0].values;
  }

  void assign(const NamedTensors& values) {
    layout_.pack(values, weights_);
    refresh_transposes();
  }

  void blend(const DenseParameters& other, float share) {
    VectorView mine(weights_.data(), layout_.size);
    mine = (1 - share) * mine + share * ConstVectorView(other.weights_.data(), layout_.size);
    refresh_transposes();
  }

  void take_step(const kernels::OptimizerStep& step) {
    kernels_->take_step(step, weights_.data(), summed_gradients().data(), layout_.size);
    refresh_transposes();
  }

 private:
  /// One thread's sums. A cache line of its own keeps `used` from being fought over.
  struct alignas(64) Gradients {
    Buffer<float> values;
    bool used = false;
  };

  void refresh_transposes() {
    for (std::size_t i = 1; i < layout_.hidden.size(); ++i) {
      const Layer& layer = layout_.hidden[i];
      kernels_->transpose(weights_of(layer),
                          {.data = transposes_[i].data(), .stride = transpose_of(i).stride},
                          4 * ceil_div(layer.inputs, 4), kernels::padded(layer.outputs));
    }
  }

  const kernels::Kernels* kernels_;
  DenseLayout layout_;
  Buffer<float> weights_;
  std::vector<Buffer<float>> transposes_;
  std::vector<Gradients> gradients_;
};

}  // namespace canter
