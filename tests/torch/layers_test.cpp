#include <canter/torch/factory.hpp>
#include <torch/cuda.h>

#include "support.hpp"

namespace canter::test {
namespace {

/// The parameters' gradient for a loss of the sum of the squares of the first head.
NamedTensors gradient_of(Network& network, Inputs inputs, Tape& tape) {
  network.clear_gradients();
  network.forward(inputs, tape);
  tape.gradient(0) = 2 * tape.head(0);
  network.backward(tape);
  return network.gradients();
}

/// Shows a picture with one bright pixel, in the layout of its space.
class Picture final : public Env {
 public:
  explicit Picture(const Shape& shape, float high = 255, DType dtype = DType::uint8)
      : Env({.observation = Space::box(0, high, shape, dtype), .action = Space::discrete(2)}) {}
  void reset() override {}
  Outcome step(Action /*action*/) override { return {.terminated = true}; }
  void observe(ObservationWriter out) const override {
    const Space& space = spec().agents[0].observation;
    const ImageLayout layout = *ImageLayout::of(space.shape());
    std::vector<float> pixels(space.size());
    pixels[layout.plane_start(1) + (2 * layout.width + 5) * layout.pixel_stride()] = space.high(0);
    out.set(pixels);
  }
};

float value_of(const Shape& shape, float high = 255, DType dtype = DType::uint8) {
  auto envs = vectorize<Picture>(1, {}, shape, high, dtype);
  return PPO(envs.spec(), {}, libtorch::factory()).policy().value(envs.batch(), 0);
}

}  // namespace

TEST_CASE("an image gives the same output in any layout, type and range") {
  const float value = value_of({10, 12, 4});
  CHECK(value != 0);
  CHECK(value_of({4, 10, 12}) == value);
  CHECK(value_of({2, 10, 12, 2}) == value);
  CHECK(value_of({2, 2, 10, 12}) == value);
  CHECK_THAT(value_of({10, 12, 4}, 1), near(value));
  CHECK_THAT(value_of({4, 10, 12}, 1, DType::float32), near(value));
  PPO ppo(Picture({4, 10, 12}).spec(), {}, libtorch::factory());
  CHECK(Samples(ppo.policy().networks(0).form).inputs[0].dtype() == DType::uint8);
}

TEST_CASE("convolutions are torch's own, on channel-height-width images") {
  const NetworkSpec spec{
      .inputs = {{.name = "image",
                  .size = Index{6} * 8 * 3,
                  .dtype = DType::uint8,
                  .image = {{.height = 6, .width = 8, .channels = 3, .shift = 1, .scale = 0.5F}}}},
      .conv = conv::halving({5}),
      .heads = {{.name = "out", .size = 2}}};
  Rng rng;
  const auto network = libtorch::factory()(spec, rng);
  Tensor pixels(DType::uint8, {2, 6, 8, 3});
  for (std::uint8_t& pixel : pixels.values<std::uint8_t>()) pixel = rng.below(4);
  const auto tape = network->tape();
  network->infer(std::array{pixels.view()}, *tape);

  const NamedTensors weights = network->parameters();
  const auto at = [&](const char* name) { return libtorch::borrow(weights.at(name)); };
  const auto images =
      (libtorch::borrow(pixels).permute({0, 3, 1, 2}).contiguous().to(torch::kFloat32) - 1) / 2;
  const auto maps = torch::conv2d(images, at("conv.0.0.weight"), at("conv.0.0.bias"), 2, 1).relu();
  CHECK(difference(
            torch::linear(maps.permute({0, 2, 3, 1}).flatten(1), at("out.weight"), at("out.bias")),
            tape->head(0).data()) < 1e-5);
}

TEST_CASE("ragged sequences, single steps and a stack of frames agree") {
  const Cell cell = GENERATE(Cell::lstm, Cell::gru);
  NetworkSpec spec{.inputs = {{.name = "x", .size = 3}},
                   .memory = {{.cell = cell, .size = 4}},
                   .heads = {{.name = "out", .size = 2}}};
  Rng rng;
  const auto network = libtorch::factory()(spec, rng);
  const auto tape = network->tape();
  const Matrix rows = random_matrix(9, 3, rng);
  Matrix memory = random_matrix(9, spec.memory_size(), rng);
  memory.row(2) = 0;
  const std::array<std::uint8_t, 9> starts{0, 0, 1, 0, 0, 0, 1, 1, 0};
  const auto run = [&](Index first, Index count, const float* state,
                       std::span<const std::uint8_t> flags) {
    const std::array views{TensorView::of(&rows(first, 0), count, 3)};
    Inputs inputs(views);
    inputs.memory = state;
    inputs.memory_stride = spec.memory_size();
    inputs.starts = flags;
    network->infer(inputs, *tape);
    return std::pair(Matrix(tape->head(0)), Matrix(tape->memory()));
  };
  const auto [together, lasts] = run(0, 9, memory.data(), starts);

  Matrix state;
  for (Index row = 0, sequence = -1; row < 9; ++row) {
    if (row == 0 || starts[row] != 0) state = memory.row(row), ++sequence;
    Matrix alone;
    std::tie(alone, state) = run(row, 1, state.data(), {});
    CHECK(alone.isApprox(together.row(row), 1e-4F));
    if (row == 8 || starts[row + 1] != 0) CHECK(state.isApprox(lasts.row(sequence), 1e-4F));
  }

  spec.inputs[0] = {.name = "x", .size = 12, .frames = 4};
  spec.memory->carried = false;
  const auto stacked = libtorch::factory()(spec, rng);
  stacked->set_parameters(network->parameters());
  const auto frames = stacked->tape();
  const std::array views{TensorView::of(&rows(2, 0), 1, 12)};
  CHECK_FALSE(gradient_of(*stacked, views, *frames).at("memory.weight_hh_l0").vector().isZero());
  CHECK(frames->head(0).isApprox(together.row(5), 1e-4F));
}

TEST_CASE("stacks that share images give the outputs and gradients of torch's own cells") {
  const Cell cell = GENERATE(Cell::lstm, Cell::gru);
  constexpr Index rows = 5, frames = 3, pixels = Index{4} * 6 * 2;
  const NetworkSpec spec{
      .inputs = {{.name = "image",
                  .size = frames * pixels,
                  .image = {{.height = 4, .width = 6, .channels = 2, .shift = 0, .scale = 1}},
                  .frames = frames}},
      .conv = conv::halving({3}),
      .memory = {{.cell = cell, .size = 4, .carried = false}},
      .heads = {{.name = "out", .size = 2}}};
  Rng rng;
  const auto network = libtorch::factory()(spec, rng);
  NamedTensors weights = network->parameters();
  for (auto& [name, values] : weights) values.vector() += random_matrix(values.size(), 1, rng) / 10;
  network->set_parameters(weights);
  const Matrix film = random_matrix(4, pixels, rng);
  Matrix stacks(rows, frames * pixels);
  for (Index i = 0; i < rows * frames; ++i)
    stacks.row(i / frames).segment(i % frames * pixels, pixels) = film.row(rng.below(4));
  const std::array views{TensorView::of(stacks.data(), rows, frames * pixels)};
  const auto tape = network->tape();
  const NamedTensors gradients = gradient_of(*network, views, *tape);

  std::map<std::string, torch::Tensor> w;
  for (const auto& [name, values] : weights) w[name] = libtorch::borrow(values).requires_grad_();
  const auto images = libtorch::borrow(views[0]).view({-1, 4, 6, 2}).permute({0, 3, 1, 2});
  const auto maps = torch::conv2d(images, w["conv.0.0.weight"], w["conv.0.0.bias"], 2, 1).relu();
  const auto features = maps.permute({0, 2, 3, 1}).reshape({rows, frames, -1});
  const std::vector own{w["memory.weight_ih_l0"], w["memory.weight_hh_l0"], w["memory.bias_ih_l0"],
                        w["memory.bias_hh_l0"]};
  const auto zeros = torch::zeros({1, rows, 4});
  const auto each_step =
      cell == Cell::lstm
          ? std::get<0>(torch::lstm(features, {zeros, zeros}, own, true, 1, 0, true, false, true))
          : std::get<0>(torch::gru(features, zeros, own, true, 1, 0, true, false, true));
  const auto out = torch::linear(each_step.select(1, -1), w["out.weight"], w["out.bias"]);
  out.square().sum().backward();

  CHECK(difference(out, tape->head(0).data()) < 1e-5);
  for (const auto& [name, values] : gradients) {
    CAPTURE(name);
    CHECK(difference(w[name].grad(), values.vector().data()) < 1e-4);
  }
}

TEST_CASE("with memory, masks and turns, every ratio is 1 before the first step") {
  auto envs = vectorize<TicTacToe>(4);
  PPO ppo(envs.spec(),
          {.learning_rate = 0,
           .n_steps = 13,
           .batch_size = 10,
           .n_epochs = 2,
           .sequence_length = 3,
           .memory = GENERATE(Cell::lstm, Cell::gru),
           .memory_size = 8,
           .shared_torso = GENERATE(false, true)},
          libtorch::factory());
  NamedTensors state;
  ppo.policy().persist(Archive::saving(state));
  for (auto& [name, tensor] : state) {
    if (name.ends_with("policy.weight")) tensor.vector() *= 500;  // far from uniform
  }
  ppo.replace_policy(Archive::loading(state));
  train(ppo, envs, {.steps = 200});
  CHECK(ppo.metrics().find("approx_kl") < 1e-6);
}

TEST_CASE("a recurrent run with a pool resumes exactly") {
  const PPOOptions options{.n_steps = 8,
                           .n_epochs = 1,
                           .hidden = {8},
                           .memory = Cell::lstm,
                           .memory_size = 4,
                           .pool_size = 2,
                           .pool_interval = 20};
  const Folder folder;
  auto envs = vectorize<TicTacToe>(3);
  PPO ppo(envs.spec(), options, libtorch::factory());
  train(ppo, envs, {.steps = 105});
  checkpoint(folder / "run", ppo, envs);
  train(ppo, envs, {.steps = 105});

  auto again = vectorize<TicTacToe>(3);
  auto resumed = load<PPO>(folder / "run", again, {.factory = libtorch::factory()});
  train(resumed, again, {.steps = 105});
  CHECK((resumed.policy().parameters() == ppo.policy().parameters()));
}

TEST_CASE("the kart presets have the published layers, and train") {
  const bool big = GENERATE(false, true);
  auto envs =
      vectorize_wrapped<tasks::Kart>(1, {.frame_stack = 16, .noop_start = 100}, {.max_steps = 2});
  A2C a2c(envs.spec(), big ? presets::kart_big() : presets::kart_small());
  const NamedTensors before = a2c.policy().parameters();
  const auto shape = [&](const char* name) { return before.at(name).shape(); };
  CHECK(shape("actor.conv.0.0.weight") == Shape{32, 1, 4, 4});
  CHECK(shape("actor.memory.weight_ih_l0") ==
        (big ? Shape{2048, Index{128} * 7 * 10} : Shape{512, Index{64} * 15 * 20}));
  CHECK(shape("critic.memory.weight_ih_l0") ==
        (big ? Shape{2048, Index{64} * 15 * 20} : Shape{512, Index{32} * 30 * 40}));
  CHECK(shape("actor.policy.weight") == Shape{10, big ? 128 : 32});
  train(a2c, envs, {.steps = 2});
  for (const auto& [name, after] : a2c.policy().parameters()) {
    INFO(name);
    CHECK_FALSE(after == before.at(name));
  }
}

TEST_CASE("a stack's first axis is its frames, whatever its shape") {
  const auto input_for = [](const EnvPool& envs) {
    return Features(envs.spec(), with_defaults(NetworkOptions{}, envs.spec()), false)
        .form(0)
        .inputs[0];
  };
  CHECK(input_for(vectorize_wrapped<tasks::Kart>(1, {.resize = {16, 20}, .frame_stack = 16}))
            .image->channels == 16);
  CHECK_FALSE(input_for(vectorize_wrapped<tasks::Rung>(
                            1, {.frame_stack = 32}, {},
                            tasks::RungOptions{.encoding = tasks::RungEncoding::compact}))
                  .image);
  CHECK_THROWS_WITH(
      PPO(tasks::Kart().spec(), {.memory = Cell::gru, .memory_over = MemoryOver::frames}),
      has("frame_stack"));
}

TEST_CASE("an image that is too small is refused, with the size that would do") {
  CHECK_THROWS_WITH(PPO(Picture({20, 40, 3}).spec(), {.conv = conv::nature()}, libtorch::factory()),
                    has("is 20 by 40") && has("at least 36 by 36"));
}

TEST_CASE("with a max_fan_in, each wider layer takes a smaller step, on both engines") {
  const NetworkFactory factory = GENERATE(native_factory(), libtorch::factory());
  const NetworkSpec spec{.inputs = {{.name = "features", .size = 40}},
                         .memory = NetworkSpec::Memory{.size = 20},
                         .hidden = {8},
                         .activation = Activation::tanh,
                         .heads = {{.name = "value", .size = 3}}};
  Rng rng(0);
  const auto network = factory(spec, rng);
  const Matrix rows = random_matrix(5, 40, rng);
  const std::array views{TensorView::of(rows.data(), 5, 40)};
  const std::array<std::uint8_t, 5> starts{1};
  Inputs inputs(views);
  inputs.starts = starts;
  const NamedTensors before = network->parameters();
  gradient_of(*network, inputs, *network->tape());
  network->optimizer({.max_fan_in = 10})->step(0.1F);

  for (const auto& [name, after] : network->parameters()) {
    CAPTURE(name);
    const double share = name.find("weight_ih") != std::string::npos ? 0.25
                         : name.starts_with("value") || name.find("bias") != std::string::npos
                             ? 1
                             : 0.5;
    // Adam's first step is the step size, whatever the gradient.
    CHECK_THAT((after.vector() - before.at(name).vector()).abs().maxCoeff(), near(0.1 * share));
  }
}

TEST_CASE("a stack of colour frames is read with each pixel's planes together") {
  std::array<int, 12> stack{};
  std::array<int, 12> planes{};
  std::iota(stack.begin(), stack.end(), 0);
  ImageLayout{.stack = 2, .height = 1, .width = 2, .channels = 3}.interleave(stack.data(),
                                                                             planes.data());
  CHECK(planes == std::array{0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11});
}

TEST_CASE("a missing GPU is an error before training") {
  if (torch::cuda::is_available()) SKIP("there is a GPU");
  CHECK_THROWS_WITH(libtorch::factory("cuda"), has("finds no GPU"));
}

TEST_CASE("a GPU trains on images with memory as the CPU does") {
  if (!torch::cuda::is_available()) SKIP("libtorch finds no GPU");
  const auto trained = [](const char* device) {
    auto envs = vectorize<Picture>(4, {}, Shape{4, 10, 12});
    A2C a2c(envs.spec(), {.n_steps = 4, .memory = Cell::lstm}, libtorch::factory(device));
    train(a2c, envs, {.steps = 16});
    return *a2c.metrics().find("gradient_norm");
  };
  const double norm = trained("cpu");
  CHECK_THAT(trained("cuda"), near(norm, 0.01 * norm));
}

}  // namespace canter::test
