#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "canter/core/archive.hpp"
#include "canter/core/json.hpp"
#include "canter/core/random.hpp"

namespace canter {

enum class Activation : std::uint8_t { relu, tanh };
constexpr std::array<std::string_view, 2> choices(Activation /*tag*/) { return {"relu", "tanh"}; }

enum class Cell : std::uint8_t { lstm, gru };
constexpr std::array<std::string_view, 2> choices(Cell /*tag*/) { return {"lstm", "gru"}; }

/// Of the operands of an update's matrix products. Everything else is float32, as acting is.
enum class Precision : std::uint8_t { float32, bfloat16, emulated_bfloat16 };
constexpr std::array<std::string_view, 3> choices(Precision /*tag*/) {
  return {"float32", "bfloat16", "emulated_bfloat16"};
}

/// A square convolution, and a ReLU.
struct Convolution {
  int channels = 1;
  int kernel = 1;
  int stride = 1;
  int padding = 0;

  /// The length of its output's side; below 1 if the input's is too short.
  Index side_after(Index side) const;
};

/// What a network takes and gives, and the layers between if it is a built-in one:
///
///   each image through its own convolutions -> all inputs side by side -> the memory
///     -> the hidden layers -> a linear layer for each head
///
/// `layers_of`, in layer_list.hpp, spells them out.
struct NetworkSpec {
  static constexpr int max_width = 1 << 16;
  static constexpr int max_layers = 256;

  /// Stored as [height][width][channels]. The network reads (value - shift) * scale.
  struct Image {
    Index height = 0;
    Index width = 0;
    Index channels = 0;
    float shift = 0;
    float scale = 1;
  };
  struct Input {
    std::string name;
    Index size = 0;                ///< of a whole row, with all its frames
    DType dtype = DType::float32;  ///< or uint8, for an image
    std::optional<Image> image{};
    Index frames = 0;       ///< if positive, a row is a sequence of this many, oldest first
    bool is_extra = false;  ///< no part of the observation, so an encoder does not read it
    Index ids = 0;          ///< its last so many numbers are an agent's one-hot id

    Index frame_size() const { return size / std::max<Index>(1, frames); }
  };
  struct Memory {
    Cell cell = Cell::lstm;
    int size = 0;
    bool carried = true;  ///< from row to row. If not, it reads each row's frames from zeros.
  };
  struct Head {
    std::string name;
    Index size = 0;
    float gain = 1;  ///< scales the initial weights
    float bias = 0;  ///< the initial bias
  };

  std::string role{};  ///< such as "actor" or "critic", for a factory that tells them apart
  std::vector<Input> inputs{};
  std::vector<Convolution> conv{};
  std::optional<Memory> memory{};
  std::vector<int> hidden{};
  Activation activation = Activation::relu;
  std::vector<Head> heads{};
  bool is_for_loading = false;  ///< its weights are about to be replaced, so any will do
  bool layer_norm = false;      ///< in each hidden layer, before its activation
  Precision precision = Precision::float32;

  /// Several networks of one role are numbered, as "critic1" and "critic2" are.
  bool has_role(std::string_view wanted) const;

  /// The width of the inputs side by side, for one frame and after the convolutions.
  Index input_size() const;
  /// The numbers that are carried from row to row: an LSTM's output and cell, or a GRU's output.
  Index memory_size() const;
  /// The length of the sequences in a row, or 0.
  Index frames() const;
  /// Whether it has neither images nor memory.
  bool is_dense() const;

  /// Of one row's forward pass.
  double multiply_adds() const;
  void check() const;
  Json to_json() const;
};

/// Orthogonal weights (Saxe et al. 2014), with a gain of sqrt 2 before a ReLU or a tanh. They have
/// torch's names and shapes, as docs/files.md lists them.
NamedTensors initial_parameters(const NetworkSpec& spec, Rng& rng);

}  // namespace canter
