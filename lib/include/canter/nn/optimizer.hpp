#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>

#include "canter/core/archive.hpp"

namespace canter {

enum class OptimizerKind : std::uint8_t { adam, rmsprop };
constexpr std::array<std::string_view, 2> choices(OptimizerKind /*tag*/) {
  return {"adam", "rmsprop"};
}

/// As in torch.optim.Adam and torch.optim.RMSprop.
struct OptimizerSpec {
  OptimizerKind kind = OptimizerKind::adam;
  float eps = 1e-8F;
  float weight_decay = 0;  ///< L2: added to the gradient
  double beta1 = 0.9;      ///< Adam's
  double beta2 = 0.999;    ///< Adam's
  double alpha = 0.99;     ///< RMSprop's
  std::optional<int> max_fan_in{};

  /// The share of the step size that a parameter of this shape takes. Both optimisers move each
  /// weight about equally far, so a layer's outputs move in proportion to its inputs, and a very
  /// wide one would saturate (Yang et al. 2021).
  float share_for(std::span<const Index> shape) const {
    if (!max_fan_in || shape.empty()) return 1;
    const Index fan_in = std::reduce(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
    return std::min(1.0F, static_cast<float>(*max_fan_in) / static_cast<float>(fan_in));
  }
};

/// Moves the parameters of the network that made it, which must outlive it.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// One step along the accumulated gradient times `gradient_scale`. It clears the gradient.
  virtual void step(float learning_rate, float gradient_scale = 1) = 0;
  virtual void persist(const Archive& archive) = 0;
};

/// The `gradient_scale` that brings a gradient's norm down to `max_norm`.
inline float clipping_scale(double norm, float max_norm) {
  return static_cast<float>(std::min(1.0, max_norm / (norm + 1e-6)));
}

}  // namespace canter
