#include "canter/learn/augmentation.hpp"

#include "canter/learn/frozen_features.hpp"
#include "canter/math/pixels.hpp"

namespace canter {
namespace {

void check_shift(int reach, const NeuralPolicy& policy) {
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

void check_symmetries(const NeuralPolicy& policy) {
  const char* obstacle = policy.features().has_context()      ? "a central critic's state"
                         : policy.networks(0).form.memory > 0 ? "a memory over steps"
                         : FrozenFeatures::suit(policy)       ? "a frozen encoder's features"
                                                              : nullptr;
  if (obstacle != nullptr)
    fail("the environment's symmetries cannot rearrange {}: turn 'use_symmetries' off", obstacle);
}

}  // namespace

void Augmentation::check(const NeuralPolicy& policy) const {
  if (shift > 0) check_shift(shift, policy);
  if (symmetries) check_symmetries(policy);
}

void ImageShifter::operator()(const Augmentation& how, std::uint64_t stream,
                              const Samples::Form& form, Samples& samples, Index row) {
  if (how.shift == 0) return;
  Rng rng(how.seed, stream);
  const int down = rng.below(2 * how.shift + 1) - how.shift;
  const int right = rng.below(2 * how.shift + 1) - how.shift;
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

bool RandomSymmetry::draw(const Augmentation& how, std::uint64_t stream) {
  drawn_.clear();
  if (!how.symmetries) return false;
  Rng rng(how.seed, ~stream);  // and so apart from the row's shift
  for (const Symmetry& symmetry : all_) {
    if (rng.below(2) == 1) drawn_.push_back(&symmetry);
  }
  return !drawn_.empty();
}

void RandomSymmetry::rearrange(std::vector<int> Symmetry::* sources,
                               std::vector<int> Symmetry::* negated) {
  for (const Symmetry* symmetry : drawn_) {
    before_ = numbers_;
    for (Index i = 0; const int source : symmetry->*sources) numbers_[i++] = before_[source];
    for (const int i : symmetry->*negated) numbers_[i] = -numbers_[i];
  }
}

void RandomSymmetry::move_observation(ObservationWriter observation) {
  const auto for_each_array = [&](auto visit) {
    for (Tensor& array : observation.table().arrays)
      visit_dtype(array.dtype(),
                  [&]<class T>(T /*zero*/) { visit(array.row<T>(observation.row())); });
  };
  numbers_.clear();
  for_each_array([&](auto row) { numbers_.insert(numbers_.end(), row.begin(), row.end()); });
  rearrange(&Symmetry::observation, &Symmetry::negated_observation);
  for_each_array([next = numbers_.begin()]<class T>(std::span<T> row) mutable {
    for (T& number : row) number = static_cast<T>(*next++);
  });
}

void RandomSymmetry::move_mask(std::span<std::uint8_t> mask) {
  if (mask.empty()) return;
  numbers_.assign(mask.begin(), mask.end());
  numbers_.resize(layout_->n_outputs());
  rearrange(&Symmetry::action, &Symmetry::negated_action);
  std::copy_n(numbers_.begin(), mask.size(), mask.begin());
}

void RandomSymmetry::move_action(std::span<float> action) {
  numbers_.assign(layout_->n_outputs(), 0);  // with each choice one-hot
  for (const ActionLayout::Part& part : layout_->parts()) {
    const float taken = action[part.column];
    numbers_[part.output + (part.is_choice() ? static_cast<Index>(taken) : 0)] =
        part.is_choice() ? 1 : taken;
  }
  rearrange(&Symmetry::action, &Symmetry::negated_action);
  for (const ActionLayout::Part& part : layout_->parts()) {
    const auto own = numbers_.begin() + part.output;
    action[part.column] = part.is_choice()
                              ? static_cast<float>(std::find(own, own + part.count, 1.0) - own)
                              : static_cast<float>(*own);
  }
}

}  // namespace canter
