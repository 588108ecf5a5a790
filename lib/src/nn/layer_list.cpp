#include "canter/nn/layer_list.hpp"

#include <numbers>

#include "canter/core/options.hpp"

namespace canter {

std::vector<NetworkLayer::Parameter> NetworkLayer::parameters() const {
  if (is_recurrent()) {
    const Index rows = gates() * outputs;
    return {{.name = name + ".weight_ih_l0", .shape = {rows, inputs}},
            {.name = name + ".bias_ih_l0", .shape = {rows}},
            {.name = name + ".weight_hh_l0", .shape = {rows, outputs}},
            {.name = name + ".bias_hh_l0", .shape = {rows}}};
  }
  std::vector<Parameter> all{{.name = name + ".bias", .shape = {outputs}}};
  const Shape shape = kind == Kind::convolution
                          ? Shape{outputs, inputs, window.kernel, window.kernel}
                      : kind == Kind::layer_norm ? Shape{outputs}
                                                 : Shape{outputs, inputs};
  if (inputs > 0) all.insert(all.begin(), {.name = name + ".weight", .shape = shape});
  return all;
}

double NetworkLayer::n_weights() const {
  const auto units = static_cast<double>(outputs);
  if (kind == Kind::layer_norm) return units;
  if (is_recurrent()) return units * static_cast<double>(gates() * (inputs + outputs));
  return units * static_cast<double>(inputs) * window.kernel * window.kernel;
}

double NetworkLayer::multiply_adds() const {
  if (kind != Kind::convolution) return n_weights();
  return n_weights() * static_cast<double>(out_height() * out_width());
}

Json NetworkLayer::to_json() const {
  Json json{{"kind", OptionCodec<Kind>::write(kind)},
            {"name", name},
            {"inputs", inputs},
            {"outputs", outputs},
            {"activation", OptionCodec<std::optional<Activation>>::write(activation)}};
  if (kind == Kind::convolution) {
    json["image"] = image;
    json["window"] = {window.kernel, window.stride, window.padding};
  }
  return json;
}

std::vector<NetworkLayer> layers_of(const NetworkSpec& spec) {
  using enum NetworkLayer::Kind;
  constexpr float root_two = std::numbers::sqrt2_v<float>;
  std::vector<NetworkLayer> layers;
  for (int input = 0; input < std::ssize(spec.inputs); ++input) {
    const auto& image = spec.inputs[input].image;
    for (std::size_t i = 0; image && i < spec.conv.size(); ++i) {
      layers.push_back({.kind = convolution,
                        .name = fmt::format("conv.{}.{}", input, i),
                        .inputs = i == 0 ? image->channels : layers.back().outputs,
                        .outputs = spec.conv[i].channels,
                        .activation = Activation::relu,
                        .gain = root_two,
                        .image = input,
                        .window = spec.conv[i],
                        .height = i == 0 ? image->height : layers.back().out_height(),
                        .width = i == 0 ? image->width : layers.back().out_width()});
    }
  }
  Index width = spec.input_size();
  if (const auto& memory = spec.memory) {
    layers.push_back({.kind = memory->cell == Cell::lstm ? lstm : gru,
                      .name = "memory",
                      .inputs = std::exchange(width, memory->size),
                      .outputs = memory->size});
  }
  for (std::size_t i = 0; i < spec.hidden.size(); ++i) {
    layers.push_back({.kind = dense,
                      .name = fmt::format("hidden.{}", i),
                      .inputs = std::exchange(width, spec.hidden[i]),
                      .outputs = width,
                      .gain = root_two});
    if (spec.layer_norm) {
      layers.push_back({.kind = layer_norm,
                        .name = fmt::format("norm.{}", i),
                        .inputs = width,
                        .outputs = width});
    }
    layers.back().activation = spec.activation;
  }
  for (const auto& [name, size, gain, bias] : spec.heads) {
    layers.push_back(
        {.kind = head, .name = name, .inputs = width, .outputs = size, .gain = gain, .bias = bias});
  }
  return layers;
}

}  // namespace canter
