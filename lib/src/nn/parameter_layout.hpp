#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "canter/nn/layer_list.hpp"
#include "canter/nn/optimizer.hpp"
#include "nn/kernels.hpp"

namespace canter::native {

using kernels::padded;

/// Rows an even number of lines apart crowd into few sets of the cache.
inline Index odd_stride(Index width) {
  return (ceil_div(width, kernels::line) | 1) * kernels::line;
}

/// Narrow weights fit the cache anyway, and padding them would slow the optimiser.
inline Index weight_stride(Index width) { return width < 128 ? padded(width) : odd_stride(width); }

/// What a transposition takes of `rows`: whole blocks of four.
inline Index in_fours(Index rows) { return 4 * ceil_div(rows, 4); }

/// Where a matrix of weights and its bias lie.
struct Affine {
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
  Index weights = 0;     ///< offset
  Index bias = 0;        ///< offset
  Index transpose = -1;  ///< offset among the transposes, if it has one

  bool operator==(const Affine&) const = default;
};

/// Where each parameter lies in one flat array. Weights, gradients and an optimiser's moments all
/// have this layout, so that a step over them is a single loop. Each layer places its own, in the
/// order that suits its arithmetic, and whatever lies between them stays zero.
class ParameterLayout {
 public:
  /// So many numbers, each so far after the last.
  struct Axis {
    Index count = 1;
    Index step = 0;

    bool operator==(const Axis&) const = default;
  };

  Affine place(Index rows, Index columns, Index biases, bool with_transpose) {
    Affine affine{.rows = rows, .columns = columns, .stride = weight_stride(columns)};
    affine.weights = reserve(affine.stride * in_fours(rows));
    affine.bias = reserve(biases);
    if (with_transpose) {
      affine.transpose = transposes_size_;
      transposes_size_ += padded(columns) * weight_stride(rows);
      transposed_.push_back(affine);
    }
    return affine;
  }

  Index reserve(Index count) { return std::exchange(size_, size_ + padded(count)); }

  /// Says that a parameter's numbers, in torch's order, lie along these axes from `offset` on.
  void bind(const NetworkLayer::Parameter& parameter, Index offset, std::array<Axis, 3> axes) {
    blocks_.push_back(
        {.name = parameter.name, .shape = parameter.shape, .offset = offset, .axes = axes});
  }
  void bind(const NetworkLayer::Parameter& vector, Index offset) {
    bind(vector, offset, {{{.count = vector.shape[0], .step = 1}}});
  }

  Index size() const { return size_; }
  Index transposes_size() const { return transposes_size_; }
  const std::vector<Affine>& transposed() const { return transposed_; }

  /// A stretch of the array that takes one share of an optimiser's step.
  struct Stretch {
    Index first;
    Index end;
    float share;
  };

  std::vector<Stretch> stretches(const OptimizerSpec& optimizer) const {
    std::map<Index, float> shares{{0, 1}};  // from each offset on
    for (const Block& block : blocks_) shares[block.offset] = optimizer.share_for(block.shape);
    std::vector<Stretch> all;
    for (const auto& [first, share] : shares) {
      if (!all.empty() && all.back().share == share) continue;
      if (!all.empty()) all.back().end = first;
      all.push_back({.first = first, .end = size_, .share = share});
    }
    return all;
  }

  NamedTensors unpack(const Buffer<float>& flat) const {
    NamedTensors tensors;
    for (const Block& block : blocks_) {
      float* next = (tensors[block.name] = Tensor(DType::float32, block.shape)).vector().data();
      block.for_each([&](Index at) { *next++ = flat[at]; });
    }
    return tensors;
  }

  void pack(const NamedTensors& tensors, Buffer<float>& flat) const {
    for (const Block& block : blocks_) {
      const float* next = tensors.at(block.name).vector().data();
      block.for_each([&](Index at) { flat[at] = *next++; });
    }
  }

  bool operator==(const ParameterLayout&) const = default;

 private:
  struct Block {
    std::string name;
    Shape shape;
    Index offset;
    std::array<Axis, 3> axes;

    template <class Visit>
    void for_each(const Visit& visit) const {
      const auto [a, b, c] = axes;
      for (Index i = 0; i < a.count; ++i) {
        for (Index j = 0; j < b.count; ++j) {
          for (Index k = 0; k < c.count; ++k) visit(offset + i * a.step + j * b.step + k * c.step);
        }
      }
    }
    bool operator==(const Block&) const = default;
  };

  std::vector<Block> blocks_;
  std::vector<Affine> transposed_;
  Index size_ = 0;
  Index transposes_size_ = 0;
};

}  // namespace canter::native
