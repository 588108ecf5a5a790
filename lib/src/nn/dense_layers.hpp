#pragma once

#include <optional>
#include <vector>

#include "canter/nn/network.hpp"
#include "nn/layer_norm.hpp"
#include "nn/row_differences.hpp"
#include "nn/sparse_input.hpp"

namespace canter::native {

/// A network's hidden layers and its heads.
///
/// A hidden layer's weights are [inputs][outputs], so its outputs fill vectors. A head is narrow,
/// so its weights are [outputs][inputs].
class DenseLayers {
 public:
  struct Tape {
    canter::Tape* heads;
    Strided input{};  ///< in padded rows, if there is no hidden layer
    Inputs given{};   ///< if they have ids, they are read in place of `input`
    SparseInput sparse_input{};
    bool is_sparse = false;
    RowDifferences differences{};
    std::vector<Activations> outputs{};
    std::vector<Activations> deltas{};  ///< gradients before the activation
    std::vector<LayerNorm::Tape> norms{};

    Index rows() const { return heads->rows(); }
  };

  explicit DenseLayers(const NetworkSpec& spec);
  void add(const NetworkLayer& layer, ParameterLayout& layout);

  bool has_hidden() const { return !hidden_.empty(); }
  Tape tape(canter::Tape& heads) const;

  void forward(const LayerContext& context, Tape& tape) const;
  /// Writes the input's deltas, if it is given somewhere to: rows up to a multiple of four.
  void backward(const LayerContext& context, Tape& tape,
                std::optional<Rows<float>> input_deltas) const;
  /// Writes the gradients of as many of the first hidden layer's last inputs as `to` has columns.
  void backward_to_last_inputs(const LayerContext& context, Tape& tape, MatrixView to) const;

 private:
  Finish activation() const { return is_relu_ ? Finish::relu : Finish::tanh; }
  Finish slope() const { return is_relu_ ? Finish::relu_slope : Finish::tanh_slope; }
  bool reads_zeros(std::size_t layer) const { return layer == 0 ? follows_relu_ : is_relu_; }

  void first_layer_with_ids(const LayerContext& context, Tape& tape, Product product) const;
  void add_id_gradients(const LayerContext& context, Tape& tape) const;
  void add_head_gradients(const LayerContext& context, Tape& tape) const;
  void backward_heads(const LayerContext& context, Tape& tape, Rows<float> to) const;
  bool suits_gates(Tape& tape) const;
  void backward_gated(const LayerContext& context, Tape& tape) const;
  void backward_hidden(const LayerContext& context, Tape& tape, std::size_t layer) const;

  std::vector<Affine> hidden_;
  std::vector<LayerNorm> norms_;  // one for each hidden layer, or none
  std::vector<Affine> heads_;
  bool is_relu_;
  bool follows_relu_;
  bool reads_observations_;
  std::vector<Index> input_starts_;  // each input's first row in the first layer's weights
  Index first_id_ = 0;               // likewise. Ids end the first input.
};

}  // namespace canter::native
