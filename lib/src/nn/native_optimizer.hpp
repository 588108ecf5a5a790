#pragma once

#include <cmath>

#include "canter/nn/optimizer.hpp"
#include "nn/native_parameters.hpp"

namespace canter::native {

/// Adam and RMSprop, as torch has them.
class NativeOptimizer final : public Optimizer {
 public:
  NativeOptimizer(Parameters& parameters, const OptimizerSpec& spec)
      : parameters_(&parameters),
        spec_(spec),
        stretches_(parameters.layout().stretches(spec)),
        means_(is_adam() ? parameters.layout().size() : 0),
        squares_(parameters.layout().size()) {}

  void step(float learning_rate, float gradient_scale) override {
    // Adam's bias correction (Kingma and Ba 2015, algorithm 1).
    const auto t = static_cast<double>(++steps_);
    const double mean_bias = is_adam() ? 1 - std::pow(spec_.beta1, t) : 1;
    const double square_bias = is_adam() ? 1 - std::pow(spec_.beta2, t) : 1;
    parameters_->take_step(
        {.means = is_adam() ? means_.data() : nullptr,
         .squares = squares_.data(),
         .gradient_scale = gradient_scale,
         .weight_decay = spec_.weight_decay,
         .mean_rate = static_cast<float>(1 - spec_.beta1),
         .square_rate = static_cast<float>(1 - (is_adam() ? spec_.beta2 : spec_.alpha)),
         .step_size = static_cast<float>(learning_rate / mean_bias),
         .root_scale = static_cast<float>(1 / std::sqrt(square_bias)),
         .eps = spec_.eps},
        stretches_);
  }

  void persist(const Archive& archive) override {
    archive.count("steps", steps_);
    if (is_adam()) persist_moment(archive["mean"], means_);
    persist_moment(archive["square"], squares_);
  }

 private:
  bool is_adam() const { return spec_.kind == OptimizerKind::adam; }

  /// By parameter, so that a checkpoint opens on either engine.
  void persist_moment(const Archive& archive, Buffer<float>& moment) const {
    NamedTensors tensors = parameters_->layout().unpack(moment);
    for (auto& [name, tensor] : tensors) archive(name, tensor);
    parameters_->layout().pack(tensors, moment);
  }

  Parameters* parameters_;
  OptimizerSpec spec_;
  std::vector<ParameterLayout::Stretch> stretches_;
  std::int64_t steps_ = 0;
  Buffer<float> means_;
  Buffer<float> squares_;
};

}  // namespace canter::native
