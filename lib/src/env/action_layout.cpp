#include "canter/env/action_layout.hpp"

namespace canter {

ActionLayout::ActionLayout(const Space& space)
    : space_(space), dtype_(space.fields()[0].second.dtype()) {
  for (const auto& [path, field] : space.fields()) {
    if (field.dtype() == DType::uint8) {
      fail("the action space {} is not supported: a Box of actions is float32 or float64",
           space.describe());
    }
    if (field.dtype() != dtype_) dtype_ = DType::float64;
    counts_.insert(counts_.end(), field.counts().begin(), field.counts().end());
    for (Index i = 0; i < field.size(); ++i) {
      parts_.push_back(field.is_discrete()
                           ? Part{.low = 1.0 * field.starts()[i],
                                  .high = field.starts()[i] + field.counts()[i] - 1.0,
                                  .count = field.counts()[i]}
                           : Part{.low = field.exact_low(i),
                                  .high = field.exact_high(i),
                                  .is_whole = field.is_whole()});
    }
  }
  for (Index choices = 0, logits = 0, ranges = 0; Part& part : parts_) {
    part.column = part.is_choice() ? choices++ : n_choices() + ranges;
    part.output = part.is_choice() ? logits : n_logits() + ranges++;
    logits += part.count;
  }
}

std::optional<Index> ActionLayout::first_without_option(std::span<const std::uint8_t> mask) const {
  for (Index choice = 0; !mask.empty() && choice < n_choices(); ++choice) {
    const int count = counts()[choice];
    if (std::ranges::count(mask.first(count), 0) == count) return choice;
    mask = mask.subspan(count);
  }
  return std::nullopt;
}

}  // namespace canter
