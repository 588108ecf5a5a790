#include "canter/torch/factory.hpp"

#include "canter/torch/module.hpp"

namespace canter::libtorch {
namespace {

/// torch::nn::Linear would draw initial weights only for Canter to replace them.
struct Layer : torch::nn::Module {
  Layer(Index inputs, Index outputs) : bias(register_parameter("bias", torch::zeros({outputs}))) {
    if (inputs > 0) weight = register_parameter("weight", torch::zeros({outputs, inputs}));
  }

  torch::Tensor operator()(const torch::Tensor& input) const {
    return weight.defined() ? torch::linear(input, weight, bias) : bias.unsqueeze(0);
  }

  torch::Tensor weight;
  torch::Tensor bias;
};

Module built_in(const NetworkSpec& spec) {
  const auto root = std::make_shared<torch::nn::Module>();
  const auto torso = root->register_module("hidden", std::make_shared<torch::nn::Module>());
  std::vector<std::shared_ptr<Layer>> hidden;
  std::vector<std::shared_ptr<Layer>> heads;
  Index width = spec.input_size();
  for (const int next : spec.hidden) {
    const auto layer = std::make_shared<Layer>(std::exchange(width, next), next);
    hidden.push_back(torso->register_module(std::to_string(hidden.size()), layer));
  }
  heads.reserve(spec.heads.size());
  for (const auto& head : spec.heads) {
    heads.push_back(root->register_module(head.name, std::make_shared<Layer>(width, head.size)));
  }

  return {root, [hidden, heads, activation = spec.activation](const Module::Tensors& inputs) {
            torch::Tensor x;
            if (!inputs.empty()) x = inputs.size() == 1 ? inputs[0] : torch::cat(inputs, 1);
            for (const auto& layer : hidden) {
              x = activation == Activation::relu ? (*layer)(x).relu_() : (*layer)(x).tanh_();
            }
            Module::Tensors outputs;
            for (const auto& head : heads) outputs.push_back((*head)(x));
            return outputs;
          }};
}

}  // namespace

NetworkFactory factory(const std::string& device) {
  return [modules = factory(built_in, device)](const NetworkSpec& spec, Rng& rng) {
    Rng unused;  // `rng` must advance as it does for the dense engine
    auto network = modules(spec, unused);
    network->set_parameters(initial_parameters(spec, rng));
    return network;
  };
}

}  // namespace canter::libtorch
