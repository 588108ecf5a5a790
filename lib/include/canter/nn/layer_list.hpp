#pragma once

#include <optional>
#include <string>
#include <vector>

#include "canter/nn/network_spec.hpp"

namespace canter {

/// One layer of a built-in network.
struct NetworkLayer {
  enum class Kind : std::uint8_t { convolution, lstm, gru, dense, layer_norm, head };
  static constexpr float norm_epsilon = 1e-5F;

  /// With torch's name and shape.
  struct Parameter {
    std::string name;
    Shape shape;
  };

  Kind kind;
  std::string name;
  Index inputs;                            ///< numbers, or a convolution's channels
  Index outputs;                           ///< likewise
  std::optional<Activation> activation{};  ///< of its outputs
  float gain = 1;                          ///< scales the initial weights
  float bias = 0;                          ///< the initial bias

  // A convolution's: which of the spec's inputs it belongs to, and the size of what it reads.
  int image = -1;
  Convolution window{};
  Index height = 0;
  Index width = 0;

  Index out_height() const { return window.side_after(height); }
  Index out_width() const { return window.side_after(width); }

  bool is_recurrent() const { return kind == Kind::lstm || kind == Kind::gru; }
  /// An LSTM's are input, forget, new and output; a GRU's are reset, update and new.
  Index gates() const { return kind == Kind::lstm ? 4 : 3; }

  /// The weights and then the bias; for a cell, the inputs' two and then the state's.
  std::vector<Parameter> parameters() const;
  double n_weights() const;
  /// For one row, or one frame.
  double multiply_adds() const;
  Json to_json() const;
};

constexpr std::array<std::string_view, 6> choices(NetworkLayer::Kind /*tag*/) {
  return {"convolution", "lstm", "gru", "dense", "layer_norm", "head"};
}

/// In the order that they run: each image's convolutions, the memory, the hidden layers and the
/// heads. Both engines, the initial weights and both exports walk this list.
std::vector<NetworkLayer> layers_of(const NetworkSpec& spec);

}  // namespace canter
