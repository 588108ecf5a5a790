#include "canter/env/action_scale.hpp"

namespace canter {

ActionScale::ActionScale(const Space& space, bool normalize) : layout_(space) {
  for (const Part& part : layout_.parts()) {
    if (part.is_choice()) continue;
    const bool fits = normalize && part.is_bounded() && part.low < part.high;
    radii_.push_back(fits ? (part.high - part.low) / 2 : 1);
    centres_.push_back(fits        ? part.low + radii_.back()
                       : normalize ? std::clamp(0.0, part.low, part.high)
                                   : 0);
  }
}

bool ActionScale::is_sample(std::span<const float> sampled) const {
  const auto counts = layout_.counts();
  return std::ranges::equal(counts, sampled.first(counts.size()), [](int count, float choice) {
    return choice >= 0 && choice < static_cast<float>(count);
  });
}

float ActionScale::log_volume() const {
  double sum = 0;
  for (const double radius : radii_) sum += std::log(radius);
  return static_cast<float>(sum);
}

void ActionScale::persist(const Archive& archive) {
  if (radii_.empty()) return;
  if (archive.is_loading()) *this = ActionScale(layout_.space(), /*normalize=*/false);
  archive.optional("centre", centres_);
  archive.optional("radius", radii_);
  archive.check(std::ranges::all_of(radii_, [](double radius) { return radius > 0; }), "radius");
}

}  // namespace canter
