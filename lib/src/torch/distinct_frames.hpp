#pragma once

#include <torch/types.h>

#include <string_view>
#include <unordered_map>
#include <vector>

#include "canter/core/array.hpp"

namespace canter::libtorch {

/// Stacks of images, with each image once. One step's stack differs from the next one's by a single
/// frame, so most of a minibatch's frames are repeats.
struct DistinctFrames {
  /// From float32 [rows, frames, channels, height, width] on the CPU.
  explicit DistinctFrames(const torch::Tensor& stacks) {
    const torch::Tensor all = stacks.flatten(0, 1).movedim(1, -1).contiguous();
    const auto* bytes = static_cast<const char*>(all.const_data_ptr());
    const std::size_t size = stacks.size(2) * stacks.size(3) * stacks.size(4) * sizeof(float);
    std::unordered_map<std::string_view, Index> seen;
    std::vector<std::int64_t> firsts;
    std::vector<std::int64_t> numbers;
    for (Index i = 0; i < all.size(0); ++i) {
      const auto [entry, is_new] = seen.try_emplace({bytes + i * size, size}, std::ssize(firsts));
      if (is_new) firsts.push_back(i);
      numbers.push_back(entry->second);
    }
    images = all.index_select(0, torch::tensor(firsts)).movedim(-1, 1);
    places = torch::tensor(numbers).view({stacks.size(0), stacks.size(1)});
  }

  torch::Tensor images;  ///< [count, channels, height, width]
  torch::Tensor places;  ///< [rows, frames]: which of them each frame is
};

}  // namespace canter::libtorch
