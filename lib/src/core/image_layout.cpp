#include "canter/core/image_layout.hpp"

namespace canter {

std::optional<ImageLayout> ImageLayout::of(std::span<const Index> shape) {
  if (shape.size() == 2) return ImageLayout{.height = shape[0], .width = shape[1]};
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const auto picture = shape.last(3);
  const bool first =
      picture[0] != picture[1] && (picture[1] == picture[2] || picture[0] < picture[2]);
  return ImageLayout{.stack = shape.size() == 4 ? shape[0] : 1,
                     .height = picture[first ? 1 : 0],
                     .width = picture[first ? 2 : 1],
                     .channels = picture[first ? 0 : 2],
                     .channels_first = first};
}

std::optional<ImageLayout> ImageLayout::of_stack(std::span<const Index> shape) {
  if (shape.size() == 3)
    return ImageLayout{
        .height = shape[1], .width = shape[2], .channels = shape[0], .channels_first = true};
  return shape.size() == 4 ? of(shape) : std::nullopt;
}

}  // namespace canter
