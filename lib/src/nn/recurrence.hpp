#pragma once

#include <optional>

#include "canter/nn/network.hpp"
#include "nn/distinct_frames.hpp"
#include "nn/layer_context.hpp"
#include "nn/packed_sequences.hpp"
#include "nn/row_differences.hpp"

namespace canter::native {

/// An LSTM or a GRU, over rows or over each row's frames.
///
/// The inputs' part of all gates is one product. Only the state's part is taken step by step, over
/// all sequences at once, and the weights' gradients are one product each after the sweep back.
class Recurrence {
 public:
  /// Rows of what the cell reads.
  struct Source {
    Rows<const float> values;
    Index rows;
    const DistinctFrames* frames;  ///< if set, which row each frame is, and `values` has the fresh
  };

  struct Tape {
    Activations from_inputs;  ///< their part of the gates, and going back its deltas
    Activations earlier;      ///< that, from the pass before
    Activations gates;        ///< by state, from the first step's on
    Activations gate_deltas;
    Activations states;
    Activations state_deltas;
    Activations outputs_before;  ///< by state, as the gates are
    Activations outputs;         ///< by row given
    Activations output_deltas;
    PackedSequences sequences{};
    Source source{};
    RowDifferences differences{};
    Index rows = 0;  ///< of all the sequences

    Index source_of(Index row) const {
      return source.frames != nullptr ? source.frames->numbers()[row] : row;
    }
  };

  Recurrence(const NetworkSpec& spec, const NetworkLayer& layer, ParameterLayout& layout);

  Tape tape() const;
  /// Returns an output for each row given, and fills the memory if it is carried.
  Rows<float> forward(const LayerContext& context, Source source, const Inputs& given, Tape& tape,
                      MatrixView memory) const;
  /// From the tape's output deltas. Writes the source's, if it is given somewhere to: rows up to a
  /// multiple of four.
  void backward(const LayerContext& context, Tape& tape,
                std::optional<Rows<float>> source_deltas) const;

 private:
  Affine place(const NetworkLayer& layer, int first_parameter, Index inputs,
               ParameterLayout& layout) const;
  void multiply_inputs(const LayerContext& context, Tape& tape) const;
  void set_initial_states(const Inputs& given, Tape& tape) const;
  void sweep_back(const LayerContext& context, Tape& tape) const;
  /// Calls `visit(row given, state)` for each state whose output the next layer reads.
  template <class Visit>
  void for_each_output(const PackedSequences& sequences, const Visit& visit) const;

  bool is_lstm_;
  bool is_carried_;
  bool reads_zeros_;
  Index frames_;  // at least 1
  Index size_;
  Index width_;  // padded: each gate takes so many, as does each half of a state
  Affine input_weights_;
  Affine state_weights_;
};

}  // namespace canter::native
