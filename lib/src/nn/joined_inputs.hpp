#pragma once

#include <optional>
#include <vector>

#include "canter/nn/network.hpp"
#include "nn/convolutions.hpp"
#include "nn/distinct_frames.hpp"

namespace canter::native {

/// A network's inputs side by side, each image through its convolutions. There is a row for each
/// row given or, if they are sequences, for each of their frames. A lone stack of images has a row
/// only for each fresh one of its `distinct` frames.
class JoinedInputs {
 public:
  struct Tape {
    struct Part {
      ConvolutionStack::Tape convolutions;
      DistinctFrames distinct;
    };

    Activations values;
    Activations deltas;
    std::vector<Part> parts;  ///< by input
    Index rows = 0;
  };

  explicit JoinedInputs(const NetworkSpec& spec);
  void add(const NetworkLayer& layer, ParameterLayout& layout) {
    parts_[layer.image].convolutions->add(layer, layout);
    has_weights_ = true;
  }

  bool has_weights() const { return has_weights_; }
  Tape tape() const;
  /// Null unless it is a lone stack of images.
  DistinctFrames* distinct(Tape& tape) const {
    return is_lone_stack() ? &tape.parts[0].distinct : nullptr;
  }

  /// With `recalls`, a lone stack's frames that were remembered are left out.
  Rows<float> forward(const LayerContext& context, Inputs inputs, Tape& tape, bool recalls) const;
  /// Both follow the writing of the tape's deltas.
  void backward(const LayerContext& context, Tape& tape) const;
  void write_input_gradients(Tape& tape, canter::Tape& to) const;

 private:
  struct Part {
    Index frames;  // at least 1
    Index frame_size;
    std::optional<ConvolutionStack> convolutions{};

    Index width() const { return convolutions ? convolutions->size() : frame_size; }
  };

  bool is_lone_stack() const { return parts_.size() == 1 && parts_[0].convolutions && frames_ > 1; }
  /// Calls `visit(row, the row that it repeats)` for the repeats of one input's images.
  template <class Visit>
  void for_each_repeat(const Part& part, Tape::Part& tape, Index rows, const Visit& visit) const;
  void convolve(const LayerContext& context, const Part& part, const TensorView& input,
                Tape::Part& tape, Rows<float> to) const;

  std::vector<Part> parts_;
  Index frames_;  // at least 1
  Index width_;
  bool has_weights_ = false;
};

}  // namespace canter::native
