#include "canter/nn/dense.hpp"

#include "nn/dense_layout.hpp"
#include "nn/dense_optimizer.hpp"
#include "nn/dense_parameters.hpp"
#include "nn/kernels.hpp"
#include "nn/sparse_input.hpp"

namespace canter {
namespace {

using kernels::Finish;
using kernels::Lists;
using kernels::padded;
using kernels::Rows;
using kernels::Start;
using kernels::Strided;
using Layer = DenseLayout::Layer;

/// A layer's outputs, or their gradients, for a batch.
class Activations {
 public:
  explicit Activations(Index width) : stride_(DenseLayout::odd_stride(width)) {}
  Rows<float> rows(Index count) {
    return {.data = values_.reserve(count * stride_), .stride = stride_};
  }

 private:
  Index stride_;
  Scratch values_;
};

struct DenseTape final : Tape {
  DenseTape(const NetworkSpec& spec, int of_thread)
      : Tape(spec), thread(of_thread), joined_inputs(spec.input_size()) {
    for (const int width : spec.hidden) outputs.emplace_back(width);
    deltas = outputs;
  }

  int thread;
  Strided input{};
  Inputs given{};
  Activations joined_inputs;
  SparseInput sparse_input;
  bool is_sparse = false;
  std::vector<Activations> outputs;
  std::vector<Activations> deltas;  ///< gradients before the activation
};

class DenseNetwork final : public Network {
 public:
  DenseNetwork(const NetworkSpec& spec, const kernels::Kernels& kernels)
      : Network(spec), kernels_(&kernels), parameters_(DenseLayout(spec), kernels) {}

  void set_threads(int threads) override { parameters_.set_threads(threads); }

  /// Small enough that a piece's activations stay in the second-level cache, and large enough to
  /// repay reading the weights.
  Index piece_rows() const override { return layout().size < 32'768 ? 128 : 512; }

  bool takes_ids() const override { return !layout().hidden.empty(); }

  std::unique_ptr<Tape> tape(int thread) const override {
    return std::make_unique<DenseTape>(spec(), thread);
  }

  void infer(Inputs inputs, Tape& workspace) const override {
    begin(inputs, workspace);
    auto& tape = static_cast<DenseTape&>(workspace);
    const Index rows = tape.rows();
    tape.given = inputs;
    const bool has_ids = !inputs.ids.empty();
    // The heads read padded rows, so with no hidden layer even a lone input is copied.
    const bool in_place = has_ids || (inputs.size() == 1 && !layout().hidden.empty());
    tape.input =
        in_place ? strided(inputs[0]) : Strided(join(inputs, tape.joined_inputs.rows(rows)));
    tape.is_sparse =
        !layout().hidden.empty() &&
        tape.sparse_input.assign(*kernels_, tape.input, rows,
                                 has_ids ? inputs[0].width : layout().hidden[0].inputs);

    if (has_ids) first_layer_with_ids(tape);
    for (std::size_t i = has_ids ? 1 : 0; i < layout().hidden.size(); ++i) {
      const Layer& layer = layout().hidden[i];
      kernels_->multiply(
          {.a = input_of(i, tape),
           .b = parameters_.weights_of(layer),
           .c = tape.outputs[i].rows(rows),
           .rows = rows,
           .columns = padded(layer.outputs),
           .depth = layer.inputs,
           .start = Start::bias,
           .finish = activation(),
           .bias = parameters_.bias_of(layer),
           .many_zeros = i > 0 && is_relu(),
           .sparse_a = i == 0 && tape.is_sparse ? tape.sparse_input.by_row() : Lists{}});
    }
    for (int i = 0; const Layer& head : layout().heads) {
      kernels_->dots({.a = torso_output(tape),
                      .b = parameters_.weights_of(head),
                      .c = tape.head(i++).data(),
                      .rows = rows,
                      .columns = head.outputs,
                      .depth = padded(head.inputs),
                      .bias = parameters_.bias_of(head)});
    }
  }

  void forward(Inputs inputs, Tape& tape) override { infer(inputs, tape); }

  void backward(Tape& recorded, bool to_inputs) override {
    auto& tape = static_cast<DenseTape&>(recorded);
    float* gradients = parameters_.gradients_of(tape.thread);
    add_head_gradients(tape, gradients);
    std::size_t layers = layout().hidden.size();
    if (suits_gates(tape)) {
      backward_gated(--layers, tape, gradients);
    } else if (layers > 0) {
      backward_heads(tape);
    }
    while (layers > 0) backward_hidden(--layers, tape, gradients);
    if (to_inputs) backward_inputs(tape);
  }

  void backward_to_inputs(Tape& recorded) override {
    auto& tape = static_cast<DenseTape&>(recorded);
    if (!layout().hidden.empty()) backward_heads(tape);
    for (std::size_t i = layout().hidden.size(); i > 1; --i) pass_delta_down(i - 1, tape);
    backward_inputs(tape);
  }

  double squared_gradient_norm() override {
    return kernels_->sum_of_squares(parameters_.summed_gradients().data(), layout().size);
  }
  double squared_parameter_norm() const override {
    return kernels_->sum_of_squares(parameters_.weights().data(), layout().size);
  }

  void sum_gradients(Communicator& ranks) override {
    ranks.sum(std::span<float>(parameters_.summed_gradients()));
  }

  void clear_gradients() override { std::ranges::fill(parameters_.summed_gradients(), 0.0F); }
  std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& spec) override {
    return std::make_unique<DenseOptimizer>(parameters_, spec);
  }

  NamedTensors parameters() const override { return layout().unpack(parameters_.weights()); }
  NamedTensors gradients() override { return layout().unpack(parameters_.summed_gradients()); }

  std::unique_ptr<Network> clone() const override {
    auto copy = std::make_unique<DenseNetwork>(*this);
    copy->clear_gradients();
    return copy;
  }

  void blend(const Network& other, float share) override {
    const auto* dense = dynamic_cast<const DenseNetwork*>(&other);
    if (dense == nullptr || dense->layout().hidden != layout().hidden ||
        dense->layout().heads != layout().heads) {
      fail("only networks of one engine and one shape can be blended");
    }
    parameters_.blend(dense->parameters_, share);
  }

 private:
  void assign(const NamedTensors& values) override { parameters_.assign(values); }

  const DenseLayout& layout() const { return parameters_.layout(); }
  bool is_relu() const { return spec().activation == Activation::relu; }
  Finish activation() const { return is_relu() ? Finish::relu : Finish::tanh; }
  Finish slope() const { return is_relu() ? Finish::relu_slope : Finish::tanh_slope; }

  static Strided input_of(std::size_t layer, DenseTape& tape) {
    return layer == 0 ? tape.input : tape.outputs[layer - 1].rows(tape.rows());
  }
  static Rows<float> torso_output(DenseTape& tape) {
    return (tape.outputs.empty() ? tape.joined_inputs : tape.outputs.back()).rows(tape.rows());
  }

  static Rows<float> join(Inputs inputs, Rows<float> joined) {
    for (Index column = 0; const TensorView& input : inputs) {
      for (Index row = 0; row < input.rows; ++row) {
        std::copy_n(static_cast<const float*>(input.data) + row * input.width, input.width,
                    joined.data + row * joined.stride + column);
      }
      column += input.width;
    }
    return joined;
  }

  static Strided strided(const TensorView& input) {
    return {.data = static_cast<const float*>(input.data), .row = input.width};
  }

  /// The row of the first layer's weights that belongs to id 0. Ids end the first input.
  Index first_id() const { return spec().inputs[0].size - spec().inputs[0].ids; }

  /// A one-hot id only picks a row of the weights. The inputs' products are added to that.
  void first_layer_with_ids(DenseTape& tape) const {
    const Layer& layer = layout().hidden[0];
    const Inputs& inputs = tape.given;
    const Rows<const float> weights = parameters_.weights_of(layer);
    const Rows<float> out = tape.outputs[0].rows(tape.rows());
    const Index columns = padded(layer.outputs);
    for (Index row = 0; const int id : inputs.ids) {
      VectorView(out.from(row++, 0).data, columns) =
          ConstVectorView(parameters_.bias_of(layer), columns) +
          ConstVectorView(weights.from(first_id() + id, 0).data, columns);
    }
    for (Index i = 0, first = 0; i < std::ssize(inputs); first += spec().inputs[i++].size) {
      kernels_->multiply(
          {.a = strided(inputs[i]),
           .b = weights.from(first, 0),
           .c = out,
           .rows = tape.rows(),
           .columns = columns,
           .depth = inputs[i].width,
           .start = Start::add,
           .finish = i + 1 == std::ssize(inputs) ? activation() : Finish::none,
           .sparse_a = i == 0 && tape.is_sparse ? tape.sparse_input.by_row() : Lists{}});
    }
  }

  void add_head_gradients(DenseTape& tape, float* gradients) const {
    for (int i = 0; const Layer& head : layout().heads) {
      const MatrixView incoming = tape.gradient(i++);
      VectorView(gradients + head.bias, head.outputs) += incoming.colwise().sum().transpose();
      kernels_->multiply({.a = Strided{.data = incoming.data(), .row = head.outputs}.transposed(),
                          .b = torso_output(tape),
                          .c = {.data = gradients + head.weights, .stride = head.stride},
                          .rows = head.outputs,
                          .columns = padded(head.inputs),
                          .depth = tape.rows(),
                          .start = Start::add});
    }
  }

  void backward_heads(DenseTape& tape) const {
    for (int i = 0; i < std::ssize(layout().heads); ++i) {
      const Layer& head = layout().heads[i];
      kernels_->multiply({.a = {.data = tape.gradient(i).data(), .row = head.outputs},
                          .b = parameters_.weights_of(head),
                          .c = tape.deltas.back().rows(tape.rows()),
                          .rows = tape.rows(),
                          .columns = padded(head.inputs),
                          .depth = head.outputs,
                          .start = i == 0 ? Start::zero : Start::add,
                          .finish = &head == &layout().heads.back() ? slope() : Finish::none,
                          .outputs = torso_output(tape).data});
    }
  }

  /// Whether the last layer is Gated, and gains by it. Its tables need rows to repay them, and
  /// where few units are open it is faster to skip the rest.
  bool suits_gates(DenseTape& tape) const {
    if (!is_relu() || layout().hidden.size() < 2 || layout().heads.size() > 1 ||
        layout().heads[0].outputs > 1 || tape.rows() < 32) {
      return false;
    }
    const Rows<float> outputs = torso_output(tape);
    const auto sample =
        ConstMatrixView(outputs.data, 4, outputs.stride).leftCols(layout().hidden.back().outputs);
    return 3 * (sample > 0).count() > sample.size();
  }

  void backward_gated(std::size_t i, DenseTape& tape, float* gradients) const {
    const Layer& layer = layout().hidden[i];
    kernels_->backward_gated(
        {.inputs = tape.outputs[i - 1].rows(tape.rows()),
         .outputs = tape.outputs[i].rows(tape.rows()),
         .transposed_weights = parameters_.transpose_of(i),
         .head_weights = parameters_.weights_of(layout().heads[0]).data,
         .head_gradients = tape.gradient(0).data(),
         .weight_gradients = {.data = gradients + layer.weights, .stride = layer.stride},
         .bias_gradients = gradients + layer.bias,
         .deltas = tape.deltas[i - 1].rows(tape.rows()).data,
         .rows = tape.rows(),
         .width = layer.inputs,
         .units = padded(layer.outputs)});
  }

  void backward_hidden(std::size_t i, DenseTape& tape, float* gradients) const {
    static constexpr float one = 1;
    const Layer& layer = layout().hidden[i];
    const Index rows = tape.rows();
    const Rows<float> delta = tape.deltas[i].rows(rows);
    const auto accumulate = [&](Strided inputs, Index count, Index offset, Lists sparse = {}) {
      kernels_->multiply({.a = inputs.transposed(),
                          .b = delta,
                          .c = {.data = gradients + offset, .stride = layer.stride},
                          .rows = count,
                          .columns = padded(layer.outputs),
                          .depth = rows,
                          .start = Start::add,
                          .many_zeros = i > 0 && is_relu() && count > 1,
                          .sparse_a = sparse});
    };
    const Inputs& inputs = tape.given;
    const bool has_ids = i == 0 && !inputs.ids.empty();
    accumulate(input_of(i, tape), has_ids ? inputs[0].width : layer.inputs, layer.weights,
               i == 0 && tape.is_sparse ? tape.sparse_input.by_column() : Lists{});
    if (has_ids) {
      const auto offset = [&](Index input) { return layer.weights + input * layer.stride; };
      for (Index k = 1, first = 0; k < std::ssize(inputs); ++k)
        accumulate(strided(inputs[k]), inputs[k].width, offset(first += spec().inputs[k - 1].size));
      for (Index row = 0; const int id : inputs.ids) {
        VectorView(gradients + offset(first_id() + id), layer.outputs) +=
            ConstVectorView(delta.from(row++, 0).data, layer.outputs);
      }
    }
    accumulate({.data = &one, .row = 0, .column = 0}, 1, layer.bias);  // an input that is always 1
    if (i > 0) pass_delta_down(i, tape);
  }

  void pass_delta_down(std::size_t i, DenseTape& tape) const {
    const Layer& layer = layout().hidden[i];
    const Index rows = tape.rows();
    kernels_->multiply({.a = tape.deltas[i].rows(rows),
                        .b = parameters_.transpose_of(i),
                        .c = tape.deltas[i - 1].rows(rows),
                        .rows = rows,
                        .columns = padded(layer.inputs),
                        .depth = layer.outputs,
                        .finish = slope(),
                        .outputs = tape.outputs[i - 1].rows(rows).data,
                        .many_zeros = is_relu()});
  }

  void backward_inputs(DenseTape& tape) const {
    for (Index i = 0, first = 0; i < std::ssize(spec().inputs); first += spec().inputs[i++].size) {
      MatrixView out = tape.input_gradient(static_cast<int>(i));
      if (!layout().hidden.empty()) {
        const Layer& layer = layout().hidden[0];
        kernels_->dots({.a = tape.deltas[0].rows(tape.rows()),
                        .b = {.data = parameters_.weights_of(layer).data + first * layer.stride,
                              .stride = layer.stride},
                        .c = out.data(),
                        .rows = out.rows(),
                        .columns = out.cols(),
                        .depth = padded(layer.outputs)});
        continue;
      }
      out = 0;
      for (int h = 0; const Layer& head : layout().heads) {
        const ConstMatrixView weights(parameters_.weights_of(head).data, head.outputs, head.stride);
        out.matrix() +=
            tape.gradient(h++).matrix().lazyProduct(weights.middleCols(first, out.cols()).matrix());
      }
    }
  }

  const kernels::Kernels* kernels_;
  DenseParameters parameters_;
};

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const kernels::Kernels* kernels : kernels::supported()) names.emplace_back(kernels->target);
  return names;
}

NetworkFactory dense_factory(std::string_view simd_target) {
  const auto supported = kernels::supported();
  const auto found = std::ranges::find_if(supported, [&](const kernels::Kernels* kernels) {
    return simd_target.empty() || simd_target == kernels->target;
  });
  if (found == supported.end()) {
    fail("this CPU has no SIMD target '{}'; it has {}", simd_target,
         fmt::join(simd_targets(), ", "));
  }
  return [kernels = *found](const NetworkSpec& spec, Rng& rng) -> std::unique_ptr<Network> {
    if (!spec.is_dense()) {
      fail<NeedsLibtorch>(
          "the dense engine has no {}: use libtorch, which in C++ is the factory "
          "canter::libtorch::factory(device)",
          spec.memory ? "memory" : "convolutions");
    }
    auto network = std::make_unique<DenseNetwork>(spec, *kernels);
    network->set_parameters(initial_parameters(spec, rng));
    return network;
  };
}

}  // namespace canter
