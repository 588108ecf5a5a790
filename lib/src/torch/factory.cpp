#include "canter/torch/factory.hpp"

#include "canter/nn/layer_list.hpp"
#include "canter/torch/convert.hpp"
#include "canter/torch/module.hpp"
#include "torch/distinct_frames.hpp"
#include "torch/recurrent.hpp"
#include "torch/runtime.hpp"

namespace canter::libtorch {
namespace {

/// Any layer but a recurrent one. torch's own would draw initial weights only for Canter to replace
/// them.
class Layer : public torch::nn::Module {
 public:
  explicit Layer(NetworkLayer layer) : layer_(std::move(layer)) {
    const auto parameters = layer_.parameters();
    bias_ = register_parameter("bias", torch::zeros(sizes_of(parameters.back().shape)));
    if (parameters.size() == 1) return;
    // On a CPU, convolutions are fastest on images whose channels come last, as Canter's do.
    const auto order =
        layer_.image >= 0 ? torch::MemoryFormat::ChannelsLast : torch::MemoryFormat::Contiguous;
    weight_ = register_parameter(
        "weight",
        torch::empty(sizes_of(parameters[0].shape), torch::TensorOptions(), order).zero_());
  }

  torch::Tensor operator()(const torch::Tensor& input) const {
    if (!weight_.defined()) return bias_.unsqueeze(0);
    const torch::Tensor x =
        layer_.kind == NetworkLayer::Kind::convolution ? convolve(input)
        : layer_.kind == NetworkLayer::Kind::layer_norm
            ? torch::layer_norm(input, {layer_.outputs}, weight_, bias_, NetworkLayer::norm_epsilon)
            : torch::linear(input, weight_, bias_);
    return !layer_.activation ? x : layer_.activation == Activation::relu ? x.relu_() : x.tanh_();
  }

 private:
  torch::Tensor convolve(const torch::Tensor& images) const {
    const auto [channels, kernel, stride, padding] = layer_.window;
    if (kernel > 1) return torch::conv2d(images, weight_, bias_, stride, padding);
    // oneDNN's AVX2 kernel for these writes past its buffer on the way back.
    const torch::Tensor pixels = images.slice(2, 0, {}, stride).slice(3, 0, {}, stride);
    return torch::linear(pixels.movedim(1, -1), weight_.flatten(1), bias_).movedim(-1, 1);
  }

  NetworkLayer layer_;
  torch::Tensor weight_;
  torch::Tensor bias_;
};

/// The network that a spec describes.
class BuiltIn : public torch::nn::Module {
 public:
  explicit BuiltIn(NetworkSpec spec) : spec_(std::move(spec)), conv_(spec_.inputs.size()) {
    for (const NetworkLayer& layer : layers_of(spec_)) {
      if (layer.is_recurrent()) {
        memory_.emplace(*this, *spec_.memory, layer.inputs);
        continue;
      }
      const bool is_head = layer.kind == NetworkLayer::Kind::head;
      Stack& stack = layer.image >= 0 ? conv_[layer.image] : is_head ? heads_ : hidden_;
      add_at(*this, layer.name, stack.emplace_back(std::make_shared<Layer>(layer)));
    }
  }

  Tensors forward(const Tensors& inputs) {
    const bool reads_frames = memory_ && spec_.memory_size() == 0;
    torch::Tensor x = reads_frames ? after_frames(inputs) : side_by_side(inputs);
    torch::Tensor state;
    if (spec_.memory_size() > 0) {
      const torch::Tensor& starts = inputs.back();
      const auto result = memory_->over_rows(
          x, inputs[spec_.inputs.size()],
          {starts.const_data_ptr<std::uint8_t>(), static_cast<std::size_t>(starts.numel())});
      x = result.outputs;
      state = result.state;
    }
    for (const auto& layer : hidden_) x = (*layer)(x);
    Tensors outputs;
    for (const auto& head : heads_) outputs.push_back((*head)(x));
    if (state.defined()) outputs.push_back(state);
    return outputs;
  }

 private:
  using Stack = std::vector<std::shared_ptr<Layer>>;

  /// Under a path such as "conv.0.1".
  static void add_at(torch::nn::Module& parent, const std::string& path,
                     const std::shared_ptr<Layer>& layer) {
    const std::size_t dot = path.find('.');
    const std::string name = path.substr(0, dot);
    if (!parent.named_children().contains(name))
      parent.register_module(
          name, dot == std::string::npos ? layer : std::make_shared<torch::nn::Module>());
    if (dot != std::string::npos)
      add_at(*parent.named_children()[name], path.substr(dot + 1), layer);
  }

  torch::Tensor after_frames(const Tensors& inputs) {
    if (inputs.size() == 1 && inputs[0].dim() == 5 && inputs[0].is_cpu()) {
      const DistinctFrames frames(inputs[0]);
      return memory_->over_frames(convolve(0, frames.images), frames.places);
    }
    const torch::Tensor x = side_by_side(inputs);
    return memory_->over_frames(x.dim() == 3 ? x : x.unsqueeze(1));
  }

  /// [rows, width], or [rows, frames, width] if an input has frames.
  torch::Tensor side_by_side(const Tensors& inputs) const {
    Tensors parts;
    Index frames = 0;
    for (std::size_t i = 0; i < spec_.inputs.size(); ++i) {
      parts.push_back(spec_.inputs[i].image ? convolve(i, inputs[i]) : inputs[i]);
      frames = std::max(frames, spec_.inputs[i].frames);
    }
    for (torch::Tensor& part : parts) {
      if (frames > 0 && part.dim() == 2) part = part.unsqueeze(1).expand({-1, frames, -1});
    }
    return parts.empty() ? torch::Tensor() : parts.size() == 1 ? parts[0] : torch::cat(parts, -1);
  }

  torch::Tensor convolve(std::size_t input, const torch::Tensor& images) const {
    torch::Tensor x = images.flatten(0, -4);
    for (const auto& layer : conv_[input]) x = (*layer)(x);
    x = x.permute({0, 2, 3, 1}).flatten(1);
    return images.dim() == 5 ? x.unflatten(0, {images.size(0), images.size(1)}) : x;
  }

  NetworkSpec spec_;
  std::vector<Stack> conv_;  // by input
  std::optional<Recurrent> memory_;
  Stack hidden_;
  Stack heads_;
};

Module built_in(const NetworkSpec& spec) {
  const auto network = std::make_shared<BuiltIn>(spec);
  return {network, [network](const Tensors& inputs) { return network->forward(inputs); }};
}

/// The encoder's view of a spec: the observation's inputs, a frame at a time.
NetworkSpec spec_for_encoder(const NetworkSpec& whole) {
  NetworkSpec spec{.role = whole.role};
  for (NetworkSpec::Input input : whole.inputs) {
    input.size = input.frame_size();
    input.frames = 0;
    if (!input.is_extra) spec.inputs.push_back(input);
  }
  return spec;
}

Index output_width(const Module& encoder, const NetworkSpec& spec, torch::Device device) {
  Tensors zeros;
  for (const auto& input : spec.inputs) {
    const Tensor rows(input.dtype, {2, input.size});
    zeros.push_back(as_input(rows.view(), input, device).clone());
  }
  const torch::NoGradGuard no_grad;
  encoder.module->to(device);
  for (torch::Tensor& value : encoder.module->parameters()) {
    if (value.is_floating_point()) value.set_data(value.to(torch::kFloat32));
  }
  encoder.module->eval();
  const Tensors outputs = encoder.forward(zeros);
  if (outputs.size() != 1 || outputs[0].dim() != 2 || outputs[0].size(0) != 2 ||
      outputs[0].size(1) < 1) {
    fail("an encoder must give one tensor of the shape [rows, features], but for 2 rows it gave {}",
         outputs.size() == 1 ? fmt::format("{}", outputs[0].sizes().vec())
                             : fmt::format("{} tensors", outputs.size()));
  }
  return outputs[0].size(1);
}

Module after_encoder(const Module& encoder, const NetworkSpec& spec, torch::Device device) {
  const NetworkSpec own = spec_for_encoder(spec);
  const Index encoded = std::ssize(own.inputs);
  const Index frames = spec.inputs[0].frames;
  NetworkSpec rest = spec;
  rest.conv.clear();
  rest.inputs.erase(rest.inputs.begin(), rest.inputs.begin() + encoded - 1);
  rest.inputs[0] = {.name = "encoded",
                    .size = output_width(encoder, own, device) * std::max<Index>(1, frames),
                    .frames = frames};

  const auto network = std::make_shared<BuiltIn>(rest);
  Rng rng(torch::randint(INT_MAX, {1}).item<std::int64_t>());
  const auto parameters = network->named_parameters();
  for (const auto& [name, values] : initial_parameters(rest, rng))
    parameters[name].detach().copy_(borrow(values));
  network->register_module("encoder", encoder.module);

  const auto encode = [=](const Tensors& inputs) {
    Tensors seen(inputs.begin(), inputs.begin() + encoded);
    for (torch::Tensor& input : seen) input = frames > 0 ? input.flatten(0, 1) : input;
    return encoder.forward(seen)[0].reshape({inputs[0].size(0), -1});
  };
  const auto from_features = [=](const torch::Tensor& features, const Tensors& inputs) {
    Tensors next(inputs.begin() + encoded - 1, inputs.end());
    next[0] = frames > 0 ? features.unflatten(1, {frames, -1}) : features;
    return network->forward(next);
  };
  Module whole(network,
               [=](const Tensors& inputs) { return from_features(encode(inputs), inputs); });
  // One with no parameters at all may be meant to differ in training, as an augmentation does.
  if (const Tensors weights = encoder.module->parameters();
      !weights.empty() && std::ranges::none_of(weights, &torch::Tensor::requires_grad)) {
    whole.frozen = {.module = encoder.module,
                    .width = rest.inputs[0].size,
                    .encode = encode,
                    .from_features = from_features};
  }
  return whole;
}

}  // namespace

NetworkFactory factory(const std::string& device) {
  return [modules = factory(built_in, device)](const NetworkSpec& spec, Rng& rng) {
    Rng unused;  // `rng` must advance as it does for the native engine
    auto network = modules(spec, unused);
    network->set_parameters(initial_parameters(spec, rng));
    return network;
  };
}

NetworkFactory encoder_factory(MakeModule make, const std::string& device) {
  return factory(
      [make = std::move(make), device](const NetworkSpec& spec) {
        return after_encoder(make(spec_for_encoder(spec)), spec, torch::Device(device));
      },
      device);
}

}  // namespace canter::libtorch
