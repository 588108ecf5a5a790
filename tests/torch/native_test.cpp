// The native engine's convolutions, cells and layer normalisation, against libtorch's autograd.

#include <canter/torch/factory.hpp>

#include "support.hpp"

namespace canter::test {
namespace {

template <class T>
T any_of(std::initializer_list<T> choices, Rng& rng) {
  return choices.begin()[rng.below(static_cast<int>(choices.size()))];
}

NetworkSpec::Input random_image(std::span<const Convolution> conv, Rng& rng) {
  NetworkSpec::Image image{.height = 1 + rng.below(4),
                           .width = 1 + rng.below(5),
                           .channels = any_of({1, 1, 3, 4, 16, 17}, rng),
                           .shift = any_of({0.0F, 0.5F}, rng)};
  for (const Convolution& layer : conv | std::views::reverse) {
    for (Index* side : {&image.height, &image.width}) {
      *side = std::max<Index>(1, (*side - 1) * layer.stride + layer.kernel -
                                     2 * Index{layer.padding} + rng.below(layer.stride));
    }
  }
  const bool has_bytes = rng.below(2) == 0;
  image.scale = has_bytes ? 1.0F / 128 : 0.7F;
  return {.name = "",
          .size = image.height * image.width * image.channels,
          .dtype = has_bytes ? DType::uint8 : DType::float32,
          .image = image};
}

NetworkSpec random_layers(Rng& rng) {
  const auto width = [&] { return any_of({3, 5, 16, 17, 33, 64, 70}, rng); };
  NetworkSpec spec{.activation = any_of({Activation::relu, Activation::tanh}, rng),
                   .layer_norm = rng.below(3) == 0};
  for (int i = rng.below(4); i > 0; --i) {
    const int kernel = 1 + rng.below(4);
    spec.conv.push_back({.channels = any_of({1, 5, 16, 20, 32, 64}, rng),
                         .kernel = kernel,
                         .stride = 1 + rng.below(i == 1 ? 3 : 2),
                         .padding = rng.below(2) * rng.below(kernel)});
  }
  if (rng.below(3) > 0) {
    spec.memory = {.cell = any_of({Cell::lstm, Cell::gru}, rng),
                   .size = any_of({1, 5, 16, 33, 64}, rng),
                   .carried = rng.below(2) == 0};
  }
  const Index frames = spec.memory && !spec.memory->carried ? 1 + rng.below(4) : 0;
  for (int i = 0, count = any_of({1, 1, 2, 3}, rng); i < count; ++i) {
    NetworkSpec::Input input = rng.below(3) > 0 ? random_image(spec.conv, rng)
                                                : NetworkSpec::Input{.name = "", .size = width()};
    input.name = std::to_string(i);
    input.frames = i == 0 || rng.below(3) > 0 ? frames : 0;
    input.size *= std::max<Index>(1, input.frames);
    spec.inputs.push_back(input);
  }
  for (int i = rng.below(3); i > 0; --i) spec.hidden.push_back(width());
  for (int i = rng.below(2); i >= 0; --i)
    spec.heads.push_back({.name = fmt::format("head{}", i), .size = 1 + rng.below(5)});
  return spec;
}

/// Rows whose frames are drawn from a few, so that they repeat within a batch and between batches.
/// In some batches most of every frame is a background.
class RandomBatch {
 public:
  RandomBatch(const NetworkSpec& spec, Index rows, Rng& rng)
      : memory_(random_matrix(rows, spec.memory_size() + 1, rng)) {
    const float foreground = any_of({1.0F, 1.0F, 0.05F}, rng);
    const int background = rng.below(2);
    for (const NetworkSpec::Input& input : spec.inputs) {
      Tensor& values = tensors_.emplace_back(input.dtype, Shape{rows, input.size});
      for (Index first = 0; first < values.size(); first += input.frame_size()) {
        Rng frame(rng.below(input.frames > 0 ? 12 : 1000));
        for (Index i = first; i < first + input.frame_size(); ++i) {
          const bool is_seen = frame.uniform() < foreground;
          if (input.dtype == DType::uint8)
            values.values<std::uint8_t>()[i] = is_seen ? frame.below(256) : 99 * background;
          if (input.dtype == DType::float32)
            values.values<float>()[i] =
                is_seen ? frame.normal() : 0.3F * static_cast<float>(background);
        }
      }
    }
    for (const Tensor& values : tensors_) views_.push_back(values.view());
    const float restarts = any_of({0.0F, 0.1F, 0.4F, 1.0F}, rng);
    for (Index row = 0; row < rows; ++row) starts_.push_back(rng.uniform() < restarts ? 1 : 0);
  }

  Inputs inputs() const {
    Inputs all(views_);
    all.memory = memory_.data();
    all.memory_stride = memory_.cols();
    all.starts = starts_;
    return all;
  }
  Index sequences() const { return 1 + std::count(starts_.begin() + 1, starts_.end(), 1); }

 private:
  std::vector<Tensor> tensors_;
  std::vector<TensorView> views_;
  Matrix memory_;
  std::vector<std::uint8_t> starts_;
};

float gap(MatrixIn found, MatrixIn expected) {
  if (expected.size() == 0) return 0;
  return (found - expected).abs().maxCoeff<Eigen::PropagateNaN>() /
         std::max(1.0F, expected.abs().maxCoeff());
}

/// So that no bias is zero, and no gain one.
void disturb(Network& network, Rng& rng) {
  NamedTensors weights = network.parameters();
  for (auto& [name, values] : weights) {
    if (values.shape().size() == 1) values.vector() += random_matrix(values.size(), 1, rng) / 4;
  }
  network.set_parameters(weights);
}

void compare_with(Network& reference, Network& network, Tape& tape, Tape& workspace, Rng& rng) {
  constexpr float tolerance = 2e-4F;
  const NetworkSpec& spec = network.spec();
  const RandomBatch batch(spec, any_of({1, 2, 3, 7, 18, 41}, rng), rng);
  const auto expected = reference.tape();
  reference.forward(batch.inputs(), *expected);
  network.forward(batch.inputs(), tape);
  network.infer(batch.inputs(), workspace);
  for (int i = 0; i < std::ssize(spec.heads); ++i) {
    REQUIRE(gap(tape.head(i), expected->head(i)) < tolerance);
    REQUIRE(gap(workspace.head(i), expected->head(i)) < tolerance);
    expected->gradient(i) = tape.gradient(i) = random_matrix(tape.rows(), spec.heads[i].size, rng);
  }
  const Index sequences = batch.sequences();
  REQUIRE(gap(tape.memory().topRows(sequences), expected->memory().topRows(sequences)) < tolerance);

  reference.backward(*expected, true);
  const auto check_input_gradients = [&] {
    for (int i = 0; i < std::ssize(spec.inputs); ++i) {
      REQUIRE(gap(tape.input_gradient(i), expected->input_gradient(i)) < tolerance);
      tape.input_gradient(i) = 1;
    }
  };
  network.backward(tape, true);
  check_input_gradients();
  network.backward_to_inputs(tape);
  check_input_gradients();

  const NamedTensors gradients = reference.gradients();
  for (const auto& [name, values] : network.gradients()) {
    CAPTURE(name);
    REQUIRE(gap(values.matrix(), gradients.at(name).matrix()) < tolerance);
  }
  const double squares = reference.squared_gradient_norm();  // so no padding has any
  REQUIRE_THAT(network.squared_gradient_norm(), near(squares, 1e-3 * squares + 1e-9));
}

}  // namespace

TEST_CASE("every native layer gives autograd's outputs and gradients, on any shape") {
  const std::string target = GENERATE(from_range(simd_targets()));
  const libtorch::ThreadScope one_thread(1);
  for (int trial = 0; trial < 300; ++trial) {
    Rng rng(trial);
    const NetworkSpec spec = random_layers(rng);
    CAPTURE(target, trial, spec.to_json().dump());
    Rng same = rng;
    const auto reference = libtorch::factory()(spec, same);
    const auto network = native_factory(target)(spec, rng);
    REQUIRE((network->parameters() == reference->parameters()));
    const auto tape = network->tape();
    const auto workspace = network->tape();
    for (int pass = 0; pass < 3; ++pass) {
      if (pass != 1) disturb(*network, rng);  // which frames that were remembered must not outlive
      reference->set_parameters(network->parameters());
      compare_with(*reference, *network, *tape, *workspace, rng);
    }
  }
}

TEST_CASE("bfloat16 gives nearly float32's gradients, and acts in float32 itself") {
  const Precision precision = GENERATE(Precision::emulated_bfloat16, Precision::bfloat16);
  int narrowed = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Rng rng(trial);
    NetworkSpec spec = random_layers(rng);
    CAPTURE(trial, spec.to_json().dump());
    const RandomBatch batch(spec, 100, rng);
    const auto run = [&](Precision chosen) {
      spec.precision = chosen;
      Rng same = rng;
      const auto network = native_factory()(spec, same);
      const auto tape = network->tape();
      network->forward(batch.inputs(), *tape);
      for (int i = 0; i < std::ssize(spec.heads); ++i) tape->gradient(i) = 1;
      network->backward(*tape);
      std::vector<float> all;
      for (const auto& [name, values] : network->gradients())
        all.insert(all.end(), values.vector().begin(), values.vector().end());
      network->infer(batch.inputs(), *tape);
      return std::pair(Vector(VectorView(all.data(), std::ssize(all))), Matrix(tape->head(0)));
    };
    const auto [exact, exact_outputs] = run(Precision::float32);
    const auto [rounded, outputs] = run(precision);
    REQUIRE((outputs == exact_outputs).all());
    REQUIRE((rounded - exact).matrix().norm() <= 0.1F * exact.matrix().norm());  // some ReLUs flip
    narrowed += (rounded != exact).any() ? 1 : 0;
  }
  CHECK((narrowed > 80) == (precision != Precision::bfloat16 || has_bfloat16()));
}

TEST_CASE("a rollout that stays on its device trains as one on the host does") {
  const auto trained = [](const char* device) {
    auto envs = vectorize_wrapped<tasks::Kart>(3, {.resize = {12, 16}}, {.max_steps = 7});
    PPO ppo(envs.spec(), {.n_steps = 10, .batch_size = 8, .n_epochs = 2, .shared_torso = false},
            libtorch::factory(device));
    train(ppo, envs, {.steps = 45});
    resume(saved_run(ppo, &envs), ppo, &envs);
    train(ppo, envs, {.steps = 45});
    return ppo.policy().parameters();
  };
  CHECK((trained("cpu:0") == trained("cpu")));
}

}  // namespace canter::test
