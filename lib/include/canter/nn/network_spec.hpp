#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/core/json.hpp"
#include "canter/core/random.hpp"

namespace canter {

enum class Activation : std::uint8_t { relu, tanh };
constexpr std::array<std::string_view, 2> choices(Activation /*tag*/) { return {"relu", "tanh"}; }

/// What a network takes and gives, and the layers between if it is a built-in one: the inputs side
/// by side, the hidden layers, and a linear layer for each head.
struct NetworkSpec {
  static constexpr int max_width = 1 << 16;
  static constexpr int max_layers = 256;

  struct Input {
    std::string name;
    Index size = 0;
  };
  struct Head {
    std::string name;
    Index size = 0;
    float gain = 1;  ///< scales the initial weights
    float bias = 0;  ///< the initial bias
  };

  std::string role{};  ///< such as "actor" or "critic", for a factory that tells them apart
  std::vector<Input> inputs{};
  std::vector<int> hidden{};
  Activation activation = Activation::relu;
  std::vector<Head> heads{};

  Index input_size() const;
  void check() const;
  Json to_json() const;
  static NetworkSpec from_json(const Json& json);
};

/// Orthogonal weights (Saxe et al. 2014), with a gain of sqrt 2 in the hidden layers. They have
/// torch's names and shapes: "hidden.0.weight" is [outputs, inputs], and "<head>.bias" [outputs].
NamedTensors initial_parameters(const NetworkSpec& spec, Rng& rng);

}  // namespace canter
