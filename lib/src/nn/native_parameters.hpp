#pragma once

#include <span>
#include <utility>
#include <vector>

#include "nn/kernels.hpp"
#include "nn/parameter_layout.hpp"

namespace canter::native {

/// A network's weights, the transposes of those that are read both ways, and each thread's
/// gradients. Every change to the weights goes through it, which keeps the transposes true.
class Parameters {
 public:
  Parameters(ParameterLayout layout, const kernels::Kernels& kernels)
      : kernels_(&kernels),
        layout_(std::move(layout)),
        weights_(layout_.size()),
        transposes_(layout_.transposes_size()),
        gradients_(1, {.values = weights_}) {}

  const ParameterLayout& layout() const { return layout_; }
  const Buffer<float>& weights() const { return weights_; }
  /// It changes whenever they do.
  std::int64_t version() const { return version_; }

  const float* at(Index offset) const { return weights_.data() + offset; }
  kernels::Rows<const float> weights_of(const Affine& affine) const {
    return {.data = at(affine.weights), .stride = affine.stride};
  }
  kernels::Rows<const float> transpose_of(const Affine& affine) const {
    return {.data = transposes_.data() + affine.transpose, .stride = weight_stride(affine.rows)};
  }

  void set_threads(int threads) {
    summed_gradients();
    gradients_.resize(threads, {.values = Buffer<float>(layout_.size())});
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
      kernels_->drain(other.values.data(), gradients_[0].values.data(), layout_.size());
    }
    return gradients_[0].values;
  }

  void assign(const NamedTensors& values) {
    layout_.pack(values, weights_);
    refresh_transposes();
  }

  void blend(const Parameters& other, float share) {
    kernels_->blend(other.weights_.data(), share, weights_.data(), layout_.size());
    refresh_transposes();
  }

  void take_step(const kernels::OptimizerStep& whole,
                 std::span<const ParameterLayout::Stretch> stretches) {
    float* gradients = summed_gradients().data();
    for (const auto [first, end, share] : stretches) {
      kernels::OptimizerStep step = whole;
      if (step.means != nullptr) step.means += first;
      step.squares += first;
      step.step_size *= share;
      kernels_->take_step(step, weights_.data() + first, gradients + first, end - first);
    }
    refresh_transposes();
  }

 private:
  /// One thread's sums. A cache line of its own keeps `used` from being fought over.
  struct alignas(64) Gradients {
    Buffer<float> values;
    bool used = false;
  };

  void refresh_transposes() {
    ++version_;
    for (const Affine& affine : layout_.transposed()) {
      kernels_->transpose(
          weights_of(affine),
          {.data = transposes_.data() + affine.transpose, .stride = weight_stride(affine.rows)},
          in_fours(affine.rows), padded(affine.columns));
    }
  }

  const kernels::Kernels* kernels_;
  ParameterLayout layout_;
  Buffer<float> weights_;
  Buffer<float> transposes_;
  std::vector<Gradients> gradients_;
  std::int64_t version_ = 0;
};

}  // namespace canter::native
