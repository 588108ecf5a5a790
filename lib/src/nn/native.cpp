#include "canter/nn/native.hpp"

#include "nn/dense_layers.hpp"
#include "nn/joined_inputs.hpp"
#include "nn/native_optimizer.hpp"
#include "nn/recurrence.hpp"

namespace canter {
namespace native {
namespace {

/// A spec's layers, in the three stages that they run in.
struct Stages {
  Stages(const NetworkSpec& spec, ParameterLayout& layout) : joined(spec), dense(spec) {
    for (const NetworkLayer& layer : layers_of(spec)) {
      if (layer.kind == NetworkLayer::Kind::convolution) {
        joined.add(layer, layout);
      } else if (layer.is_recurrent()) {
        recurrence.emplace(spec, layer, layout);
      } else {
        dense.add(layer, layout);
      }
    }
  }

  JoinedInputs joined;
  std::optional<Recurrence> recurrence;
  DenseLayers dense;
};

using WeightsVersion = std::pair<const Parameters*, std::int64_t>;

struct NativeTape final : Tape {
  NativeTape(const NetworkSpec& spec, const Stages& stages, int of_thread)
      : Tape(spec),
        thread(of_thread),
        joined(stages.joined.tape()),
        dense(stages.dense.tape(*this)) {
    if (stages.recurrence) recurrence = stages.recurrence->tape();
  }

  int thread;
  JoinedInputs::Tape joined;
  std::optional<Recurrence::Tape> recurrence;
  DenseLayers::Tape dense;
  LayerScratch scratch;
  WeightsVersion remembered{};  ///< that gave what it holds for the next pass to reuse
};

/// Enough rows to repay reading the weights, and few enough for their activations to stay in the
/// cache; or, for images, in a few hundred megabytes at most. A cell takes a row of each sequence
/// at a time.
Index piece_rows_for(const NetworkSpec& spec, Index weights) {
  if (spec.is_dense()) return weights < 32'768 ? 128 : 512;
  Index floats = spec.input_size();
  for (const NetworkLayer& layer : layers_of(spec))
    floats += layer.image < 0 ? 0 : layer.out_height() * layer.out_width() * padded(layer.outputs);
  floats *= std::max<Index>(1, spec.frames());
  const Index fewest = std::clamp<Index>((Index{1} << 26) / floats, 1, 32);
  return std::clamp<Index>((Index{1} << 22) / floats, fewest, spec.memory_size() > 0 ? 512 : 128);
}

class NativeNetwork final : public Network {
 public:
  NativeNetwork(const NetworkSpec& spec, const kernels::Kernels& kernels,
                ParameterLayout layout = {})
      : Network(spec),
        kernels_(&kernels),
        bfloat16_(spec.precision == Precision::float32    ? nullptr
                  : spec.precision == Precision::bfloat16 ? kernels::native_bfloat16()
                                                          : kernels::emulated_bfloat16()),
        stages_(spec, layout),
        parameters_(std::move(layout), kernels),
        takes_ids_(spec.is_dense() && stages_.dense.has_hidden()),
        piece_rows_(piece_rows_for(spec, size())) {}

  void set_threads(int threads) override { parameters_.set_threads(threads); }
  Index piece_rows() const override { return piece_rows_; }
  bool takes_ids() const override { return takes_ids_; }
  Precision precision() const override {
    return bfloat16_ != nullptr ? spec().precision : Precision::float32;
  }

  std::unique_ptr<Tape> tape(int thread) const override {
    return std::make_unique<NativeTape>(spec(), stages_, thread);
  }

  void infer(Inputs inputs, Tape& workspace) const override {
    run(inputs, static_cast<NativeTape&>(workspace), /*is_training=*/false);
  }
  void forward(Inputs inputs, Tape& tape) override {
    run(inputs, static_cast<NativeTape&>(tape), /*is_training=*/true);
  }

  void backward(Tape& recorded, bool to_inputs) override {
    auto& tape = static_cast<NativeTape&>(recorded);
    run_back(tape, parameters_.gradients_of(tape.thread), to_inputs);
  }
  void backward_to_inputs(Tape& tape) override {
    run_back(static_cast<NativeTape&>(tape), nullptr, /*to_inputs=*/true);
  }

  void backward_to_last_input(Tape& recorded) override {
    if (stages_.recurrence || !stages_.dense.has_hidden() || spec().inputs.back().image)
      return backward_to_inputs(recorded);
    auto& tape = static_cast<NativeTape&>(recorded);
    stages_.dense.backward_to_last_inputs(
        context_for(tape, /*is_training=*/true), tape.dense,
        tape.input_gradient(static_cast<int>(spec().inputs.size()) - 1));
  }

  double squared_gradient_norm() override { return sum_of_squares(parameters_.summed_gradients()); }
  double squared_parameter_norm() const override { return sum_of_squares(parameters_.weights()); }

  void sum_gradients(Communicator& ranks) override {
    ranks.sum(std::span<float>(parameters_.summed_gradients()));
  }

  void clear_gradients() override { std::ranges::fill(parameters_.summed_gradients(), 0.0F); }
  std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& spec) override {
    return std::make_unique<NativeOptimizer>(parameters_, spec);
  }

  NamedTensors parameters() const override { return layout().unpack(parameters_.weights()); }
  NamedTensors gradients() override { return layout().unpack(parameters_.summed_gradients()); }

  std::unique_ptr<Network> clone() const override {
    auto copy = std::make_unique<NativeNetwork>(*this);
    copy->clear_gradients();
    return copy;
  }

  void blend(const Network& other, float share) override {
    const auto* native = dynamic_cast<const NativeNetwork*>(&other);
    if (native == nullptr || native->layout() != layout())
      fail("only networks of one engine and one shape can be blended");
    parameters_.blend(native->parameters_, share);
  }

 private:
  void assign(const NamedTensors& values) override { parameters_.assign(values); }

  const ParameterLayout& layout() const { return parameters_.layout(); }
  WeightsVersion weights_now() const { return {&parameters_, parameters_.version()}; }
  Index size() const { return layout().size(); }

  /// In blocks, since a float loses the last of millions of terms.
  double sum_of_squares(const Buffer<float>& values) const {
    constexpr Index block = 32'768;
    double sum = 0;
    for (Index first = 0; first < size(); first += block)
      sum += kernels_->sum_of_squares(&values[first], std::min(block, size() - first));
    return sum;
  }

  LayerContext context_for(NativeTape& tape, bool is_training, float* gradients = nullptr) const {
    return {.kernels = *kernels_,
            .parameters = parameters_,
            .scratch = tape.scratch,
            .is_training = is_training,
            .bfloat16 = is_training ? bfloat16_ : nullptr,
            .gradients = gradients};
  }

  void run(const Inputs& inputs, NativeTape& tape, bool is_training) const {
    begin(inputs, tape);
    if (!inputs.ids.empty() && !takes_ids_) fail("the {} network takes no ids", spec().role);
    if (inputs.empty() && !stages_.recurrence) {  // a bare bias, as the log deviation is
      if (std::exchange(tape.remembered, weights_now()) == weights_now() && !is_training) return;
    }
    const LayerContext context = context_for(tape, is_training);
    tape.dense.given = inputs;
    if (takes_ids_ && (inputs.size() == 1 || !inputs.ids.empty())) {  // read where they are
      tape.dense.input = in_place(inputs[0]);
      tape.joined.rows = tape.rows();
    } else {
      tape.dense.input = run_to_hidden_layers(context, inputs, tape);
    }
    stages_.dense.forward(context, tape.dense);
  }

  Rows<float> run_to_hidden_layers(const LayerContext& context, const Inputs& inputs,
                                   NativeTape& tape) const {
    const bool recalls = stages_.recurrence &&
                         std::exchange(tape.remembered, {}) == weights_now() &&
                         !context.is_training;
    const Rows<float> joined = stages_.joined.forward(context, inputs, tape.joined, recalls);
    if (!stages_.recurrence) return joined;

    DistinctFrames* frames = stages_.joined.distinct(tape.joined);
    const Rows<float> outputs = stages_.recurrence->forward(
        context, {.values = joined, .rows = tape.joined.rows, .frames = frames}, inputs,
        *tape.recurrence, tape.memory());
    if (frames != nullptr && !context.is_training) {
      frames->remember();
      tape.remembered = weights_now();
    }
    return outputs;
  }

  void run_back(NativeTape& tape, float* gradients, bool to_inputs) const {
    const LayerContext context = context_for(tape, /*is_training=*/true, gradients);
    const bool to_convolutions = gradients != nullptr && stages_.joined.has_weights();
    std::optional<Rows<float>> joined_deltas;
    if (to_inputs || to_convolutions)
      joined_deltas = tape.joined.deltas.rows(in_fours(tape.joined.rows));

    if (stages_.recurrence) {
      stages_.dense.backward(context, tape.dense,
                             tape.recurrence->output_deltas.rows(in_fours(tape.rows())));
      stages_.recurrence->backward(context, *tape.recurrence, joined_deltas);
    } else {
      stages_.dense.backward(context, tape.dense, joined_deltas);
    }
    if (to_convolutions) stages_.joined.backward(context, tape.joined);
    if (to_inputs) stages_.joined.write_input_gradients(tape.joined, tape);
  }

  const kernels::Kernels* kernels_;
  const kernels::BFloat16* bfloat16_;
  Stages stages_;
  Parameters parameters_;
  bool takes_ids_;
  Index piece_rows_;
};

}  // namespace
}  // namespace native

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const kernels::Kernels* kernels : kernels::supported()) names.emplace_back(kernels->target);
  return names;
}

bool has_bfloat16() { return kernels::native_bfloat16() != nullptr; }

NetworkFactory native_factory(std::string_view simd_target) {
  const auto supported = kernels::supported();
  const auto found = std::ranges::find_if(supported, [&](const kernels::Kernels* kernels) {
    return simd_target.empty() || simd_target == kernels->target;
  });
  if (found == supported.end()) {
    fail("this CPU has no SIMD target '{}'; it has {}", simd_target,
         fmt::join(simd_targets(), ", "));
  }
  return [kernels = *found](const NetworkSpec& spec, Rng& rng) -> std::unique_ptr<Network> {
    auto network = std::make_unique<native::NativeNetwork>(spec, *kernels);
    network->set_parameters(initial_parameters(spec, rng));
    return network;
  };
}

}  // namespace canter
