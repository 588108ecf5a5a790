#include "canter/nn/dense.hpp"

#include <cmath>

#include "nn/dense_layout.hpp"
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
  Activations joined_inputs;
  SparseInput sparse_input;
  bool is_sparse = false;
  std::vector<Activations> outputs;
  std::vector<Activations> deltas;  ///< gradients before the activation
};

class DenseNetwork final : public Network {
 public:
  DenseNetwork(const NetworkSpec& spec, const kernels::Kernels& kernels)
      : Network(spec), kernels_(&kernels), layout_(spec), weights_(layout_.size) {
    gradients_.assign(1, {.values = weights_});
    for (const Layer& layer : layout_.hidden) {
      const bool needed = !transposes_.empty();  // nothing flows back through the first layer
      transposes_.emplace_back(
          needed ? padded(layer.outputs) * DenseLayout::weight_stride(layer.inputs) : 0);
    }
  }

  void set_threads(int threads) override {
    summed_gradients();
    gradients_.resize(threads, {.values = Buffer<float>(layout_.size)});
  }

  /// Small enough that a piece's activations stay in the second-level cache, and large enough to
  /// repay reading the weights.
  Index piece_rows() const override { return layout_.size < 32'768 ? 128 : 512; }

  std::unique_ptr<Tape> tape(int thread) const override {
    return std::make_unique<DenseTape>(spec(), thread);
  }

  void infer(Inputs inputs, Tape& workspace) const override {
    begin(inputs, workspace);
    auto& tape = static_cast<DenseTape&>(workspace);
    const Index rows = tape.rows();
    // The heads read padded rows, so with no hidden layer even a lone input is copied.
    const bool in_place = inputs.size() == 1 && !layout_.hidden.empty();
    tape.input = in_place ? Strided{.data = static_cast<const float*>(inputs[0].data),
                                    .row = inputs[0].width}
                          : Strided(join(inputs, tape.joined_inputs.rows(rows)));

    tape.is_sparse =
        !layout_.hidden.empty() &&
        tape.sparse_input.assign(*kernels_, tape.input, rows, layout_.hidden[0].inputs);

    for (std::size_t i = 0; i < layout_.hidden.size(); ++i) {
      const Layer& layer = layout_.hidden[i];
      kernels_->multiply(
          {.a = input_of(i, tape),
           .b = weights_of(layer),
           .c = tape.outputs[i].rows(rows),
           .rows = rows,
           .columns = padded(layer.outputs),
           .depth = layer.inputs,
           .start = Start::bias,
           .finish = is_relu() ? Finish::relu : Finish::tanh,
           .bias = weights_.data() + layer.bias,
           .many_zeros = i > 0 && is_relu(),
           .sparse_a = i == 0 && tape.is_sparse ? tape.sparse_input.by_row() : Lists{}});
    }
    for (int i = 0; const Layer& head : layout_.heads) {
      kernels_->dots({.a = torso_output(tape),
                      .b = weights_of(head),
                      .c = tape.head(i++).data(),
                      .rows = rows,
                      .columns = head.outputs,
                      .depth = padded(head.inputs),
                      .bias = weights_.data() + head.bias});
    }
  }

  void forward(Inputs inputs, Tape& tape) override { infer(inputs, tape); }

  void backward(Tape& recorded, bool to_inputs) override {
    auto& tape = static_cast<DenseTape&>(recorded);
    if (tape.thread < 0 || tape.thread >= std::ssize(gradients_)) {
      fail("a tape of thread {} needs set_threads({}) or more", tape.thread, tape.thread + 1);
    }
    gradients_[tape.thread].used = true;
    float* gradients = gradients_[tape.thread].values.data();
    backward_heads(tape, gradients);
    for (std::size_t i = layout_.hidden.size(); i-- > 0;) backward_hidden(i, tape, gradients);
    if (to_inputs) backward_inputs(tape);
  }

  double squared_gradient_norm() override {
    return kernels_->sum_of_squares(summed_gradients().data(), layout_.size);
  }
  double squared_parameter_norm() const override {
    return kernels_->sum_of_squares(weights_.data(), layout_.size);
  }

  void sum_gradients(Communicator& ranks) override {
    ranks.sum(std::span<float>(summed_gradients()));
  }

  void clear_gradients() override { std::ranges::fill(summed_gradients(), 0.0F); }
  std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& spec) override;

  NamedTensors parameters() const override { return layout_.unpack(weights_); }
  NamedTensors gradients() override { return layout_.unpack(summed_gradients()); }

  std::unique_ptr<Network> clone() const override {
    auto copy = std::make_unique<DenseNetwork>(*this);
    copy->clear_gradients();
    return copy;
  }

  void blend(const Network& other, float share) override {
    const auto* dense = dynamic_cast<const DenseNetwork*>(&other);
    if (dense == nullptr || dense->layout_.hidden != layout_.hidden ||
        dense->layout_.heads != layout_.heads) {
      fail("only networks of one engine and one shape can be blended");
    }
    VectorView mine(weights_.data(), layout_.size);
    mine = (1 - share) * mine + share * ConstVectorView(dense->weights_.data(), layout_.size);
    refresh_transposes();
  }

 private:
  friend class DenseOptimizer;

  /// One thread's sums. A cache line of its own keeps `used` from being fought over.
  struct alignas(64) Gradients {
    Buffer<float> values;
    bool used = false;
  };

  void assign(const NamedTensors& values) override {
    layout_.pack(values, weights_);
    refresh_transposes();
  }

  bool is_relu() const { return spec().activation == Activation::relu; }
  Finish slope() const { return is_relu() ? Finish::relu_slope : Finish::tanh_slope; }

  Rows<const float> weights_of(const Layer& layer) const {
    return {.data = weights_.data() + layer.weights, .stride = layer.stride};
  }
  Rows<float> transpose_of(std::size_t i) {
    return {.data = transposes_[i].data(),
            .stride = DenseLayout::weight_stride(layout_.hidden[i].inputs)};
  }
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

  void backward_heads(DenseTape& tape, float* gradients) const {
    const Index rows = tape.rows();
    for (int i = 0; i < std::ssize(layout_.heads); ++i) {
      const Layer& head = layout_.heads[i];
      const MatrixView incoming = tape.gradient(i);
      const Strided delta{.data = incoming.data(), .row = head.outputs};
      VectorView(gradients + head.bias, head.outputs) += incoming.colwise().sum().transpose();
      kernels_->multiply({.a = delta.transposed(),
                          .b = torso_output(tape),
                          .c = {.data = gradients + head.weights, .stride = head.stride},
                          .rows = head.outputs,
                          .columns = padded(head.inputs),
                          .depth = rows,
                          .start = Start::add});
      if (layout_.hidden.empty()) continue;
      kernels_->multiply({.a = delta,
                          .b = weights_of(head),
                          .c = tape.deltas.back().rows(rows),
                          .rows = rows,
                          .columns = padded(head.inputs),
                          .depth = head.outputs,
                          .start = i == 0 ? Start::zero : Start::add,
                          .finish = &head == &layout_.heads.back() ? slope() : Finish::none,
                          .outputs = torso_output(tape).data});
    }
  }

  void backward_hidden(std::size_t i, DenseTape& tape, float* gradients) {
    static constexpr float one = 1;
    const Layer& layer = layout_.hidden[i];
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
    accumulate(input_of(i, tape), layer.inputs, layer.weights,
               i == 0 && tape.is_sparse ? tape.sparse_input.by_column() : Lists{});
    accumulate({.data = &one, .row = 0, .column = 0}, 1, layer.bias);  // an input that is always 1
    if (i == 0) return;
    kernels_->multiply({.a = delta,
                        .b = transpose_of(i),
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
      if (!layout_.hidden.empty()) {
        const Layer& layer = layout_.hidden[0];
        kernels_->dots(
            {.a = tape.deltas[0].rows(tape.rows()),
             .b = {.data = weights_of(layer).data + first * layer.stride, .stride = layer.stride},
             .c = out.data(),
             .rows = out.rows(),
             .columns = out.cols(),
             .depth = padded(layer.outputs)});
        continue;
      }
      out = 0;
      for (int h = 0; const Layer& head : layout_.heads) {
        const ConstMatrixView weights(weights_of(head).data, head.outputs, head.stride);
        out.matrix() +=
            tape.gradient(h++).matrix().lazyProduct(weights.middleCols(first, out.cols()).matrix());
      }
    }
  }

  /// Moves every thread's sums into the first's, in a fixed order.
  Buffer<float>& summed_gradients() {
    for (Gradients& other : std::span(gradients_).subspan(1)) {
      if (!std::exchange(other.used, false)) continue;
      kernels_->drain(other.values.data(), gradients_[0].values.data(), layout_.size);
    }
    return gradients_[0].values;
  }

  void refresh_transposes() {
    for (std::size_t i = 1; i < layout_.hidden.size(); ++i) {
      const Layer& layer = layout_.hidden[i];
      kernels_->transpose(weights_of(layer), transpose_of(i), 4 * ceil_div(layer.inputs, 4),
                          padded(layer.outputs));
    }
  }

  const kernels::Kernels* kernels_;
  DenseLayout layout_;
  Buffer<float> weights_;
  std::vector<Buffer<float>> transposes_;  // of the hidden weights, for the backward pass
  std::vector<Gradients> gradients_;
};

class DenseOptimizer final : public Optimizer {
 public:
  DenseOptimizer(DenseNetwork& network, const OptimizerSpec& spec)
      : network_(&network),
        spec_(spec),
        means_(is_adam() ? network.layout_.size : 0),
        squares_(network.layout_.size) {}

  void step(float learning_rate, float gradient_scale) override {
    // Adam's bias correction (Kingma and Ba 2015, algorithm 1).
    const auto t = static_cast<double>(++steps_);
    const double mean_bias = is_adam() ? 1 - std::pow(spec_.beta1, t) : 1;
    const double square_bias = is_adam() ? 1 - std::pow(spec_.beta2, t) : 1;
    network_->kernels_->descend(
        {.weights = network_->weights_.data(),
         .gradients = network_->summed_gradients().data(),
         .means = is_adam() ? means_.data() : nullptr,
         .squares = squares_.data(),
         .size = network_->layout_.size,
         .gradient_scale = gradient_scale,
         .weight_decay = spec_.weight_decay,
         .mean_rate = static_cast<float>(1 - spec_.beta1),
         .square_rate = static_cast<float>(1 - (is_adam() ? spec_.beta2 : spec_.alpha)),
         .step_size = static_cast<float>(learning_rate / mean_bias),
         .root_scale = static_cast<float>(1 / std::sqrt(square_bias)),
         .eps = spec_.eps});
    network_->refresh_transposes();
  }

  void persist(const Archive& archive) override {
    archive.count("steps", steps_);
    if (is_adam()) persist_moment(archive["mean"], means_);
    persist_moment(archive["square"], squares_);
  }

 private:
  bool is_adam() const { return spec_.kind == OptimizerKind::adam; }

  /// By parameter, so that a checkpoint opens on either engine.
  void persist_moment(const Archive& archive, Buffer<float>& moment) const {
    NamedTensors tensors = network_->layout_.unpack(moment);
    for (auto& [name, tensor] : tensors) archive(name, tensor);
    network_->layout_.pack(tensors, moment);
  }

  DenseNetwork* network_;
  OptimizerSpec spec_;
  std::int64_t steps_ = 0;
  Buffer<float> means_;
  Buffer<float> squares_;
};

std::unique_ptr<Optimizer> DenseNetwork::optimizer(const OptimizerSpec& spec) {
  return std::make_unique<DenseOptimizer>(*this, spec);
}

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
