#include "support.hpp"

namespace canter::test {

namespace {

NetworkSpec random_spec(Rng& rng) {
  const auto width = [&] {
    return std::array{1, 3, 15, 16, 17, 33, 64, 100, 130}.at(rng.below(9));
  };
  NetworkSpec spec{.activation = rng.below(2) == 0 ? Activation::relu : Activation::tanh};
  for (int i = rng.below(2); i >= 0; --i)
    spec.inputs.push_back({.name = std::to_string(i), .size = width() + 130 * rng.below(2)});
  for (int i = rng.below(4); i > 0; --i) spec.hidden.push_back(width());
  for (int i = rng.below(3); i >= 0; --i) {
    spec.heads.push_back(
        {.name = fmt::format("head{}", i), .size = 1 + rng.below(19), .bias = rng.normal()});
  }
  if (rng.below(4) == 0) spec.heads = {{.name = "value", .size = 1}};  // a critic has its own path
  return spec;
}

/// The network of a spec in plain libtorch: its own operations, autograd and optimisers.
struct Reference {
  Reference(NetworkSpec of, const NamedTensors& initial, const OptimizerSpec& how)
      : spec(std::move(of)) {
    for (const auto& [name, tensor] : initial) {
      list.push_back(parameters[name] = libtorch::borrow(tensor).clone().requires_grad_());
    }
    namespace optim = torch::optim;
    if (how.kind == OptimizerKind::adam) {
      optimizer = std::make_unique<optim::Adam>(
          list, optim::AdamOptions(0.01).eps(how.eps).weight_decay(how.weight_decay));
    } else {
      optimizer = std::make_unique<optim::RMSprop>(
          list, optim::RMSpropOptions(0.01).eps(how.eps).weight_decay(how.weight_decay));
    }
  }

  torch::Tensor layer(const std::string& name, const torch::Tensor& x) const {
    return torch::linear(x, parameters.at(name + ".weight"), parameters.at(name + ".bias"));
  }

  torch::Tensor torso(const std::vector<torch::Tensor>& inputs) const {
    torch::Tensor x = torch::cat(inputs, 1);
    for (std::size_t i = 0; i < spec.hidden.size(); ++i) {
      x = layer(fmt::format("hidden.{}", i), x);
      x = spec.activation == Activation::relu ? x.relu() : x.tanh();
    }
    return x;
  }

  NetworkSpec spec;
  std::map<std::string, torch::Tensor> parameters;
  std::vector<torch::Tensor> list;
  std::unique_ptr<torch::optim::Optimizer> optimizer;
};

/// One forward and backward pass through both, on a random batch.
void compare_pass(Network& network, Tape& tape, const Reference& reference, Rng& rng) {
  const Index rows = std::array{1, 2, 3, 4, 5, 6, 7, 8, 11, 13, 50, 129}.at(rng.below(12));
  const float threshold =
      std::array{0.0F, 2.6F, 4.0F}.at(rng.below(3));  // dense, near the switch, sparse
  std::vector<torch::Tensor> inputs;
  std::vector<TensorView> views;
  for (const auto& input : network.spec().inputs) {
    const Index size = input.size;
    const Matrix values = 2 * random_matrix(rows, size, rng);
    inputs.push_back(leaf((values.abs() < threshold).select(0, values)));
    views.push_back(TensorView::of(inputs.back().const_data_ptr<float>(), rows, size));
  }
  const auto workspace = network.tape();
  network.infer(views, *workspace);
  network.forward(views, tape);

  const torch::Tensor torso = reference.torso(inputs);
  torch::Tensor loss = torch::zeros({});
  for (int i = 0; const auto& head : network.spec().heads) {
    const torch::Tensor expected = reference.layer(head.name, torso);
    REQUIRE(difference(expected, tape.head(i).data()) < 2e-5);
    REQUIRE((workspace->head(i) == tape.head(i)).all());
    tape.gradient(i) = random_matrix(rows, head.size, rng) / static_cast<float>(rows);
    loss = loss + (expected * libtorch::borrow(tape.gradient(i++))).sum();
  }
  loss.backward();
  const auto check_input_gradients = [&] {
    for (int i = 0; i < std::ssize(inputs); ++i) {
      REQUIRE(difference(inputs[i].grad(), tape.input_gradient(i).data()) < 2e-5);
      tape.input_gradient(i) = 0;
    }
  };
  network.backward(tape, true);
  check_input_gradients();

  const NamedTensors before = network.gradients();
  network.forward(views, tape);
  network.backward_to_inputs(tape);
  check_input_gradients();
  REQUIRE((network.gradients() == before));
}

}  // namespace

TEST_CASE("each engine's outputs, gradients and optimiser steps match autograd") {
  std::vector<std::string> engines = simd_targets();
  engines.emplace_back("libtorch");
  const std::string engine = GENERATE_COPY(from_range(engines));
  const NetworkFactory factory =
      engine == "libtorch" ? libtorch::factory() : native_factory(engine);
  const libtorch::ThreadScope one_thread(1);

  for (int trial = 0; trial < 150; ++trial) {
    Rng rng(trial);
    const NetworkSpec spec = random_spec(rng);
    CAPTURE(engine, trial, spec.to_json().dump());
    const OptimizerSpec how{.kind = trial % 2 == 0 ? OptimizerKind::adam : OptimizerKind::rmsprop,
                            .eps = 1e-3F,
                            .weight_decay = trial % 3 == 0 ? 0.01F : 0};
    const auto network = factory(spec, rng);
    network->set_threads(engine == "libtorch" ? 1 : 2);
    const auto optimizer = network->optimizer(how);
    Reference reference(spec, network->parameters(), how);
    const std::array tapes{network->tape(0), network->tape(1)};

    for (int step = 0; step < 3; ++step) {
      reference.optimizer->zero_grad();
      for (const auto& tape : tapes) compare_pass(*network, *tape, reference, rng);  // they add up
      for (const auto& [name, gradient] : network->gradients()) {
        REQUIRE(difference(reference.parameters[name].grad(), gradient.vector().data()) < 2e-5);
      }
      const double norm = std::sqrt(network->squared_gradient_norm());
      REQUIRE_THAT(norm, near(torch::nn::utils::clip_grad_norm_(reference.list, 2), 1e-4 * norm));
      reference.optimizer->step();
      optimizer->step(0.01F, clipping_scale(norm, 2));
      for (const auto& [name, value] : network->parameters()) {
        REQUIRE(difference(reference.parameters[name], value.vector().data()) < 2e-5);
        reference.parameters[name].detach().copy_(
            libtorch::borrow(value));  // so errors do not grow
      }
    }
  }
}

TEST_CASE("both engines start from the same orthogonal weights, and clone and blend alike") {
  const NetworkSpec spec{
      .inputs = {{.name = "x", .size = 5}}, .hidden = {9}, .heads = {{.name = "y", .size = 2}}};
  std::vector<NamedTensors> results;
  for (const NetworkFactory& factory : {native_factory(), libtorch::factory()}) {
    Rng rng(0);
    const auto first = factory(spec, rng);
    const auto second = factory(spec, rng);
    const NamedTensors initial = first->parameters();
    const auto weights = initial.at("hidden.0.weight").matrix().matrix();
    CHECK((weights.transpose() * weights / 2).isIdentity(1e-5F));

    const auto mixed = first->clone();
    mixed->blend(*second, 0.25F);
    CHECK((first->parameters() == initial));
    const Vector expected =
        0.75F * initial.at("y.weight").vector() + 0.25F * second->parameters()["y.weight"].vector();
    CHECK(mixed->parameters()["y.weight"].vector().isApprox(expected));
    results.push_back(initial);
  }
  CHECK((results[0] == results[1]));
}

TEST_CASE("PPO takes the same steps on both engines, and a checkpoint crosses between them") {
  const PPOOptions options{.n_steps = 32, .n_epochs = 2};
  auto native_envs = vectorize<tasks::Pendulum>(4);
  auto torch_envs = vectorize<tasks::Pendulum>(4);
  PPO native(native_envs.spec(), options);
  PPO on_torch(native_envs.spec(), options, libtorch::factory());
  const auto train_both = [&] {
    train(native, native_envs, {.steps = 300});
    train(on_torch, torch_envs, {.steps = 300});
    const NamedTensors expected = native.policy().parameters();
    for (const auto& [name, tensor] : on_torch.policy().parameters()) {
      CHECK((tensor.vector() - expected.at(name).vector()).abs().maxCoeff() < 1e-5F);
    }
  };
  train_both();
  train(native, native_envs, {.steps = 300});
  CHECK(resume(saved_run(native, &native_envs), on_torch, &torch_envs) == Resumed::exactly);
  train_both();
}

TEST_CASE("a user's module trains, resumes exactly, and leaves libtorch's settings alone") {
  const NetworkFactory modules = libtorch::factory([](const NetworkSpec& spec) {
    namespace nn = torch::nn;
    return nn::Sequential(nn::Linear(spec.input_size(), 16), nn::BatchNorm1d(16),
                          nn::Linear(16, spec.heads[0].size));
  });
  const libtorch::ThreadScope host_threads(3);
  torch::manual_seed(1);
  const auto host_draw = torch::rand({}).item<float>();
  torch::manual_seed(1);

  auto envs = vectorize<tasks::CartPole>(8);
  const PPOOptions options{.learning_rate = 1e-2, .n_steps = 64, .batch_size = 256, .n_epochs = 4};
  PPO ppo(envs.spec(), options, modules);
  CHECK((PPO(envs.spec(), options, modules).policy().parameters() == ppo.policy().parameters()));
  train(ppo, envs, {.steps = 5000});
  const SavedFile halfway = saved_run(ppo, &envs);
  train(ppo, envs, {.steps = 5000});

  PPO resumed(envs.spec(), options, modules);
  resume(halfway, resumed, &envs);
  train(resumed, envs, {.steps = 5000});
  CHECK((resumed.policy().parameters() == ppo.policy().parameters()));
  CHECK(ppo.policy().parameters().contains("actor.1.running_mean"));
  CHECK(evaluate(ppo.policy(), envs).mean > 50);  // a random policy gets 22
  CHECK(at::get_num_threads() == 3);
  CHECK(torch::rand({}).item<float>() == host_draw);
}

TEST_CASE("a module of the wrong shape, or a missing device, fails before training") {
  const auto linear = [](Index inputs, Index outputs) {
    return PPO(tasks::CartPole().spec(), {}, libtorch::factory([=](const NetworkSpec&) {
                 return torch::nn::Linear(inputs, outputs);
               }));
  };
  CHECK_THROWS_WITH(linear(4, 3),
                    has("the actor module's output has the shape [2, 3], but [2, 2]"));
  CHECK_THROWS_WITH(linear(5, 2), has("the actor module cannot take 4 inputs"));
  CHECK_THROWS_WITH(libtorch::factory("cuda:99"), has("the device 'cuda:99' cannot be used"));
}

}  // namespace canter::test
