#pragma once

#include <optional>

namespace canter {

/// Where only time ends an episode, its return is its mean reward, which a short horizon misjudges.
/// So there the discount may rise from `gamma` to 1 - 1 / length, but not past `max_gamma`.
struct Discount {
  template <class Options>
  static Discount of(const Options& options) {
    Discount discount{.gamma = options.gamma};
    if constexpr (requires { options.max_gamma; })
      discount.max_gamma = std::optional<float>(options.max_gamma).value_or(0);
    return discount;
  }

  bool may_rise() const { return max_gamma > gamma; }

  float gamma;
  float max_gamma = 0;
};

}  // namespace canter
