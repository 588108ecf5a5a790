#pragma once

#include <torch/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "canter/nn/optimizer.hpp"
#include "canter/torch/convert.hpp"
#include "canter/torch/factory.hpp"

namespace canter::libtorch {

/// The parameters that are trained, whose gradients always exist.
struct Trainable {
  std::vector<std::string> names;
  std::vector<torch::Tensor> values;
  std::vector<torch::Tensor> gradients;
  int threads = 1;
};

/// torch::optim steps one operation and one parameter at a time. This takes the fused kernels.
class FusedOptimizer final : public Optimizer {
 public:
  FusedOptimizer(const Trainable& trainable, const OptimizerSpec& spec)
      : trainable_(&trainable), spec_(spec) {
    for (std::size_t i = 0; const torch::Tensor& value : trainable.values) {
      by_share_[spec.share_for(shape_of(value))].push_back(i++);
      if (is_adam()) means_.push_back(torch::zeros_like(value));
      squares_.push_back(torch::zeros_like(value));
    }
  }

  void step(float learning_rate, float gradient_scale) override {
    if (trainable_->values.empty()) return;
    const ThreadScope scope(trainable_->threads);
    const torch::NoGradGuard no_grad;
    ++steps_;
    if (gradient_scale != 1) torch::_foreach_mul_(trainable_->gradients, gradient_scale);
    for (const auto& [share, members] : by_share_) step_some(members, share * learning_rate);
    torch::_foreach_zero_(trainable_->gradients);
  }

  void persist(const Archive& archive) override {
    archive.count("steps", steps_);
    persist_moment(archive["mean"], means_);
    persist_moment(archive["square"], squares_);
  }

 private:
  bool is_adam() const { return spec_.kind == OptimizerKind::adam; }

  void step_some(const std::vector<std::size_t>& members, float learning_rate) const {
    const auto pick = [&](const std::vector<torch::Tensor>& all) {
      std::vector<torch::Tensor> some(members.size());
      std::ranges::transform(members, some.begin(), [&](std::size_t i) { return all[i]; });
      return some;
    };
    const auto values = pick(trainable_->values);
    const auto gradients = pick(trainable_->gradients);
    const auto squares = pick(squares_);
    if (is_adam()) {
      const std::vector counts(
          values.size(),
          torch::full({}, steps_, torch::dtype(torch::kFloat32).device(values[0].device())));
      torch::_fused_adam_(values, gradients, pick(means_), squares, {}, counts, learning_rate,
                          spec_.beta1, spec_.beta2, spec_.weight_decay, spec_.eps,
                          /*amsgrad=*/false,
                          /*maximize=*/false);
    } else {
      if (spec_.weight_decay != 0) torch::_foreach_add_(gradients, values, spec_.weight_decay);
      torch::_foreach_mul_(squares, spec_.alpha);
      torch::_foreach_addcmul_(squares, gradients, gradients, 1 - spec_.alpha);
      const auto roots = torch::_foreach_sqrt(squares);
      torch::_foreach_add_(roots, spec_.eps);
      torch::_foreach_addcdiv_(values, gradients, roots, -learning_rate);
    }
  }

  void persist_moment(const Archive& archive, const std::vector<torch::Tensor>& moment) const {
    const ThreadScope scope(trainable_->threads);
    for (std::size_t i = 0; i < moment.size(); ++i) {
      if (!archive.has(trainable_->names[i]) && !archive.names().empty()) {
        fail(
            "the saved optimiser has nothing for '{}'. If that was frozen in the saved run, save "
            "the run's policy and load that",
            trainable_->names[i]);
      }
      Tensor copy = copy_of(moment[i]);
      archive(trainable_->names[i], copy);
      if (archive.is_loading()) moment[i].copy_(borrow(copy).view_as(moment[i]));
    }
  }

  const Trainable* trainable_;
  OptimizerSpec spec_;
  std::map<float, std::vector<std::size_t>> by_share_;  // of the step size
  std::int64_t steps_ = 0;
  std::vector<torch::Tensor> means_;
  std::vector<torch::Tensor> squares_;
};

}  // namespace canter::libtorch
