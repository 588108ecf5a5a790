#pragma once

#include "canter/core/hide_macros.inc"
// Keep that first.

#include <torch/nn/module.h>
#include <torch/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "canter/torch/factory.hpp"

namespace canter::libtorch {

/// Any torch::nn::Module, and how to call it.
struct Module {
  using Tensors = std::vector<torch::Tensor>;
  /// From a tensor for each of the spec's inputs, as `as_input` gives them, to one for each of its
  /// heads, or to one that holds all the heads side by side. It must not change its inputs in
  /// place.
  ///
  /// If the spec carries memory there are two more inputs, Inputs' memory and its flags (those on
  /// the CPU), and one more output: the memory after each sequence.
  using Forward = std::function<Tensors(const Tensors&)>;

  Module(std::shared_ptr<torch::nn::Module> of, Forward call)
      : module(std::move(of)), forward(std::move(call)) {}

  /// A module holder, such as a Sequential, whose `forward` takes the inputs side by side.
  template <class Holder>
    requires requires(Holder holder) { holder.ptr(); }
  Module(Holder holder)
      : Module(holder.ptr(), [holder](const Tensors& inputs) mutable {
          return Tensors{holder->forward(inputs.size() == 1 ? inputs[0] : torch::cat(inputs, 1))};
        }) {}

  /// A first part that is never trained, and `forward` in two halves around its features.
  struct Frozen {
    std::shared_ptr<torch::nn::Module> module;
    Index width;
    std::function<torch::Tensor(const Tensors& inputs)> encode;
    /// The observation's inputs are undefined.
    std::function<Tensors(const torch::Tensor& features, const Tensors& inputs)> from_features;
  };

  std::shared_ptr<torch::nn::Module> module;
  Forward forward;
  std::optional<Frozen> frozen;  ///< `encoder_factory` sets it
};

using MakeModule = std::function<Module(const NetworkSpec&)>;

/// Builds networks from your own modules. `make` returns a new one each time, and is called with
/// libtorch's generator seeded from Canter's; the host's random state is then put back.
NetworkFactory factory(MakeModule make, const std::string& device = "cpu");

/// Likewise, but your module only turns an observation into [rows, features]. It takes the place of
/// the convolutions, and the spec's memory, hidden layers and heads follow it. If all its
/// parameters are frozen, a learner keeps its features in place of the observations.
NetworkFactory encoder_factory(MakeModule make, const std::string& device = "cpu");

}  // namespace canter::libtorch

#include "canter/core/restore_macros.inc"
