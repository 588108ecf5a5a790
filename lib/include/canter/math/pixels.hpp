#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "canter/core/image_layout.hpp"

namespace canter {

/// Luma (ITU-R BT.601):  0.299 R + 0.587 G + 0.114 B, to the nearest level.
inline void to_grey(const ImageLayout& rgb, const std::uint8_t* from, std::uint8_t* to) {
  const auto convert = [&, n = rgb.pixels()](auto pixel_stride, Index channel_stride) {
    for (Index i = 0; i < n; ++i) {
      const std::uint8_t* red = from + i * pixel_stride;
      const unsigned sum =
          9798U * red[0] + 19235U * red[channel_stride] + 3735U * red[2 * channel_stride];
      to[i] = static_cast<std::uint8_t>((sum + 16384U) >> 15U);
    }
  };
  if (rgb.channels_first) return convert(std::integral_constant<Index, 1>(), rgb.pixels());
  convert(std::integral_constant<Index, 3>(), 1);
}

/// An image whose channels come last, in any type.
struct PixelGrid {
  Index height;
  Index width;
  Index pixel_bytes;

  Index bytes() const { return height * width * pixel_bytes; }
};

/// to[y][x] = from[y - down][x - right], where the edge's pixels stand for those beyond it.
inline void shift_image(const PixelGrid& grid, const std::byte* from, Index down, Index right,
                        std::byte* to) {
  const auto [height, width, pixel] = grid;
  const Index uncovered = std::min(std::abs(right), width - 1);
  const Index kept = (width - uncovered) * pixel;
  for (Index y = 0; y < height; ++y) {
    const std::byte* row = from + std::clamp<Index>(y - down, 0, height - 1) * width * pixel;
    if (right < 0) to = std::copy_n(row + uncovered * pixel, kept, to);
    const std::byte* edge = right < 0 ? row + (width - 1) * pixel : row;
    for (Index x = 0; x < uncovered; ++x) to = std::copy_n(edge, pixel, to);
    if (right >= 0) to = std::copy_n(row, kept, to);
  }
}

/// Resizes pictures of one layout. Each new pixel is the mean of the area that it covers.
class AreaResizer {
 public:
  AreaResizer(const ImageLayout& from, Index height, Index width)
      : from_(from), down_(from.height, height), across_(from.width, width) {}

  void operator()(const std::uint8_t* from, std::uint8_t* to) {
    const Index depth = from_.pixel_stride();
    const Index length = from_.width * depth;
    line_.resize(length);
    for (Index plane = 0; plane < from_.planes() / depth; ++plane, from += from_.height * length) {
      for (const Axis::Cover& rows : down_.covers) {
        std::ranges::fill(line_, 0.0F);
        for (const std::uint8_t* row = from + rows.first * length;
             const float weight : rows.weights) {
          for (Index i = 0; i < length; ++i) line_[i] += weight * static_cast<float>(row[i]);
          row += length;
        }
        for (const Axis::Cover& columns : across_.covers) {
          for (Index channel = 0; channel < depth; ++channel) {
            float sum = 0.5F;
            for (Index x = columns.first; const float weight : columns.weights)
              sum += weight * line_[x++ * depth + channel];
            *to++ = static_cast<std::uint8_t>(sum);
          }
        }
      }
    }
  }

 private:
  struct Axis {
    struct Cover {
      Index first;
      std::vector<float> weights{};
    };

    /// In units of 1 / (before * after) of the axis, so that every edge is a whole number.
    Axis(Index before, Index after) {
      for (Index i = 0; i < after; ++i) {
        const Index begin = i * before;
        const Index end = begin + before;
        Cover& cover = covers.emplace_back(Cover{.first = begin / after});
        for (Index old = cover.first; old * after < end; ++old) {
          const Index overlap = std::min(end, (old + 1) * after) - std::max(begin, old * after);
          cover.weights.push_back(static_cast<float>(overlap) / static_cast<float>(before));
        }
      }
    }

    std::vector<Cover> covers;
  };

  ImageLayout from_;
  Axis down_;
  Axis across_;
  std::vector<float> line_;
};

}  // namespace canter
