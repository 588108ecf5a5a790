#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "canter/core/tensor.hpp"

namespace canter {

/// How an array is read as pictures. Two axes are a grey one. Of three, the channels are the first
/// or the last: the one that leaves a square, or else the shorter. A fourth, in front, stacks them.
struct ImageLayout {
  Index stack = 1;
  Index height = 0;
  Index width = 0;
  Index channels = 1;
  bool channels_first = false;

  static std::optional<ImageLayout> of(std::span<const Index> shape);

  /// For an array whose first axis is known to be a stack.
  static std::optional<ImageLayout> of_stack(std::span<const Index> shape);

  Index pixels() const { return height * width; }
  Index planes() const { return stack * channels; }
  Index size() const { return planes() * pixels(); }

  /// Where a plane's first pixel lies, and how far apart its pixels are.
  Index plane_start(Index plane) const {
    return channels_first ? plane * pixels()
                          : plane / channels * channels * pixels() + plane % channels;
  }
  Index pixel_stride() const { return channels_first ? 1 : channels; }

  /// Copies into the order [height][width][planes].
  template <class From, class T>
  void interleave(const From* from, T* to) const {
    const Index n = pixels();
    const Index depth = planes();
    const Index stride = pixel_stride();
    if (stride == depth) {
      std::copy_n(from, size(), to);
    } else if (stride == 1 && depth == 4) {  // the usual frame stack, in a form that vectorises
      for (Index i = 0; i < n; ++i) {
        for (Index plane = 0; plane < 4; ++plane)
          to[4 * i + plane] = static_cast<T>(from[plane * n + i]);
      }
    } else if (stride == 3) {  // a stack of colour frames, a pixel at a time
      for (Index frame = 0; frame < stack; ++frame, from += 3 * n) {
        for (Index i = 0; i < n; ++i) std::copy_n(from + 3 * i, 3, to + i * depth + 3 * frame);
      }
    } else {
      for (Index plane = 0; plane < depth; ++plane) {
        const From* source = from + plane_start(plane);
        for (Index i = 0; i < n; ++i) to[i * depth + plane] = static_cast<T>(source[i * stride]);
      }
    }
  }
};

}  // namespace canter
