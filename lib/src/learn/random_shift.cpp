#include "canter/learn/random_shift.hpp"

#include "canter/learn/frozen_features.hpp"
#include "canter/math/pixels.hpp"

namespace canter {

void check_random_shift(int reach, const NeuralPolicy& policy) {
  if (reach == 0) return;
  bool has_image = false;
  for (int group = 0; group < policy.n_groups(); ++group) {
    for (const NetworkSpec::Input& input : policy.networks(group).form.inputs) {
      if (!input.image) continue;
      has_image = true;
      if (reach >= std::min(input.image->height, input.image->width))
        fail("a random_shift of {} would move all of an image of {} by {} out of sight", reach,
             input.image->height, input.image->width);
    }
  }
  if (!has_image) fail("option 'random_shift' has no image to move");
  if (FrozenFeatures::suit(policy))
    fail(
        "option 'random_shift' needs images, but a frozen encoder's features are kept in their "
        "place");
}

void ImageShifter::operator()(const RandomShift& shift, std::uint64_t stream,
                              const Samples::Form& form, Samples& samples, Index row) {
  if (shift.reach == 0) return;
  Rng rng(shift.seed, stream);
  const int down = rng.below(2 * shift.reach + 1) - shift.reach;
  const int right = rng.below(2 * shift.reach + 1) - shift.reach;
  for (std::size_t i = 0; i < form.inputs.size(); ++i) {
    const auto& image = form.inputs[i].image;
    if (!image) continue;
    const std::span<std::byte> frames = samples.inputs[i].row_bytes(row);
    original_.assign(frames.begin(), frames.end());
    const PixelGrid grid{.height = image->height,
                         .width = image->width,
                         .pixel_bytes = image->channels * size_of(form.inputs[i].dtype)};
    for (Index at = 0; at < std::ssize(frames); at += grid.bytes())
      shift_image(grid, &original_[at], down, right, &frames[at]);
  }
}

}  // namespace canter
