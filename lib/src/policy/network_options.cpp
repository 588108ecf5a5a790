#include "canter/policy/network_options.hpp"

#include "canter/policy/features.hpp"

namespace canter {

Json OptionCodec<std::vector<Convolution>>::write(const std::vector<Convolution>& value) {
  Json json = Json::array();
  for (const auto& [channels, kernel, stride, padding] : value) {
    json.push_back({channels, kernel, stride, padding});
  }
  return json;
}

std::vector<Convolution> OptionCodec<std::vector<Convolution>>::read(const Json& json,
                                                                     const Range& range) {
  constexpr std::array<std::string_view, 3> names{"nature", "minatar", "board"};
  constexpr std::array named{conv::nature, conv::minatar, conv::board};
  if (!json.is_array()) return named[detail::read_choice(json, names)]();
  std::vector<Convolution> layers;
  for (const Json& layer : json) {
    if (!layer.is_array() || layer.size() < 2 || layer.size() > 4) {
      fail("each layer must be [channels, kernel], and then perhaps a stride and a padding");
    }
    const auto numbers = OptionCodec<std::vector<int>>::read(layer, range);
    layers.push_back({.channels = numbers[0],
                      .kernel = numbers[1],
                      .stride = numbers.size() > 2 ? numbers[2] : 1,
                      .padding = numbers.size() > 3 ? numbers[3] : 0});
  }
  return layers;
}

NetworkOptions with_defaults(NetworkOptions options, const EnvSpec& spec) {
  spec.check();
  if (options.memory_over == MemoryOver::frames && !options.memory) {
    fail("option 'memory_over' needs a `memory` to read the frames: lstm or gru");
  }
  if (!options.sharing) options.sharing = spec.turn_based ? Sharing::full : Sharing::full_with_id;

  // A given `conv` makes every array an image only if none looks like one.
  const auto shortest_side = [&] {
    std::optional<Index> side;
    const Layout layout(spec);
    for (const std::vector<int>& agents : layout.blocks()) {
      const Encoder encoder(spec.agents[agents[0]].observation, Features::encoding(options));
      for (const NetworkSpec::Input& input : encoder.inputs()) {
        if (input.image)
          side = std::min({side.value_or(INT_MAX), input.image->height, input.image->width});
      }
    }
    return side;
  };
  std::optional<Index> side = shortest_side();
  if (!side && options.conv && !options.images) {
    options.images = true;
    side = shortest_side();
  }
  if (!side && options.conv) {
    fail("option 'conv' has no image to read in {}: unset it, if a preset for pixels has set it",
         spec.agents[0].observation.describe());
  }

  const bool is_large = side >= 36;
  if (side && !options.conv) options.conv = is_large ? conv::nature() : conv::minatar();
  if (!options.hidden) options.hidden = !side ? Widths{64, 64} : Widths{is_large ? 512 : 128};
  if (options.layer_norm && options.hidden->empty())
    fail("option 'layer_norm' has no hidden layer to normalise");
  if (!options.activation) options.activation = side ? Activation::relu : Activation::tanh;
  return options;
}

}  // namespace canter
