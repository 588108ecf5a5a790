#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/nn/network_spec.hpp"

namespace canter {

/// An optional list that a braced list can set, as in `.hidden = {64, 64}`. `{}` is no layers.
template <class Layer>
struct Layers : std::optional<std::vector<Layer>> {
  using Base = std::optional<std::vector<Layer>>;
  Layers(std::nullopt_t /*unset*/) {}
  Layers(std::vector<Layer> layers) : Base(std::move(layers)) {}
  Layers(std::initializer_list<Layer> layers) : Base(std::vector<Layer>(layers)) {}
};
using Widths = Layers<int>;
using Convolutions = Layers<Convolution>;

namespace conv {

/// Mnih et al. 2015, for images of at least 36 by 36. A hidden layer of 512 follows it there.
std::vector<Convolution> nature();

/// Young and Tian 2019, for small grids. A hidden layer of 128 follows it there.
inline std::vector<Convolution> minatar() { return {{.channels = 16, .kernel = 3}}; }

/// For a board game: padded, so that every square keeps its place, and each sees three squares off.
inline std::vector<Convolution> board() {
  return std::vector<Convolution>(3, {.channels = 32, .kernel = 3, .padding = 1});
}

/// Layers that each halve the image.
std::vector<Convolution> halving(std::initializer_list<int> channels);

}  // namespace conv

template <>
struct OptionCodec<std::vector<Convolution>> {
  static std::string type() {
    return R"(Literal["nature", "minatar", "board"] | Sequence[Sequence[int]])";
  }
  static Json write(const std::vector<Convolution>& value);
  static std::vector<Convolution> read(const Json& json, const Range& range);
};

template <class Layer>
struct OptionCodec<Layers<Layer>> : OptionCodec<std::optional<std::vector<Layer>>> {
  static Layers<Layer> read(const Json& json, const Range& range) {
    if (json.is_null()) return std::nullopt;
    return OptionCodec<std::vector<Layer>>::read(json, range);
  }
};

}  // namespace canter
