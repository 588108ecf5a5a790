#include "support.hpp"

namespace canter::test {
namespace {

/// A recurrent cell that counts its steps, and notes each count. Its heads are zeros.
class CountingCell final : public Network {
 public:
  struct Counts {
    std::vector<float> inferred;
    std::vector<std::pair<float, float>> trained;  ///< each row's first input, and its count
  };

  CountingCell(const NetworkSpec& spec, Counts& counts) : Network(spec), counts_(&counts) {}

  void infer(Inputs inputs, Tape& tape) const override {
    for (const float count : run(inputs, tape)) counts_->inferred.push_back(count);
  }
  void forward(Inputs inputs, Tape& tape) override {
    const auto* seen = static_cast<const float*>(inputs[0].data);
    for (const float count : run(inputs, tape)) {
      counts_->trained.emplace_back(*seen, count);
      seen += inputs[0].width;
    }
  }

  std::unique_ptr<Tape> tape(int /*thread*/) const override {
    return std::make_unique<Plain>(spec());
  }
  std::unique_ptr<Optimizer> optimizer(const OptimizerSpec& /*spec*/) override {
    return std::make_unique<Idle>();
  }
  std::unique_ptr<Network> clone() const override { return std::make_unique<CountingCell>(*this); }
  void set_threads(int /*threads*/) override {}
  void backward(Tape& /*tape*/, bool /*to_inputs*/) override {}
  double squared_gradient_norm() override { return 0; }
  void clear_gradients() override {}
  NamedTensors parameters() const override { return {}; }
  NamedTensors gradients() override { return {}; }
  void blend(const Network& /*other*/, float /*share*/) override {}

 private:
  struct Plain final : Tape {
    explicit Plain(const NetworkSpec& spec) : Tape(spec) {}
  };
  struct Idle final : Optimizer {
    void step(float /*rate*/, float /*scale*/) override {}
    void persist(const Archive& /*archive*/) override {}
  };

  void assign(const NamedTensors& /*values*/) override {}

  std::vector<float> run(Inputs inputs, Tape& tape) const {
    begin(inputs, tape);
    tape.head(0) = 0;
    tape.head(1) = 0;
    std::vector<float> counts;
    for (Index row = 0, sequence = -1; row < tape.rows(); ++row) {
      const bool starts = row == 0 || inputs.starts.empty() || inputs.starts[row] != 0;
      counts.push_back(1 + (starts ? inputs.memory[row * inputs.memory_stride] : counts.back()));
      tape.memory()(sequence += starts ? 1 : 0, 0) = counts.back();
    }
    return counts;
  }

  Counts* counts_;
};

NetworkFactory counting(CountingCell::Counts& counts) {
  return [&](const NetworkSpec& spec, Rng& /*rng*/) {
    return std::make_unique<CountingCell>(spec, counts);
  };
}

/// Episodes of 3 steps and of 2, by turns.
struct Uneven final : Counter {
  void reset() override {
    Counter::reset();
    length = 5 - length;
  }
  Outcome step(Action /*action*/) override { return {.terminated = ++count == length}; }
  int length = 2;
};

template <class Options>
Options with_a_counter(Options options) {
  options.memory = Cell::gru;
  options.memory_size = 1;
  options.normalize_observations = false;
  options.shared_torso = true;
  return options;
}

}  // namespace

TEST_CASE("a counting cell counts 1, 2, 3, 1, 2 both when acting and in the update") {
  CountingCell::Counts counts;
  auto envs = vectorize<Uneven>(1);
  A2C a2c(envs.spec(), with_a_counter(A2COptions{.n_steps = 5}), counting(counts));
  train(a2c, envs, {.steps = 5});
  CHECK(counts.inferred == std::vector<float>{1, 2, 3, 1, 2});
  CHECK(std::ranges::equal(counts.trained | std::views::values, counts.inferred));

  counts.inferred.clear();
  auto fresh = vectorize<Uneven>(1);
  evaluate(a2c.policy(), fresh, {.episodes = 2});
  CHECK(counts.inferred == std::vector<float>{1, 2, 3, 1, 2});
}

TEST_CASE("memory survives the cuts between rollouts, sequences and minibatches") {
  CountingCell::Counts counts;
  auto envs = vectorize<Counter>(3, {}, 11, GENERATE(false, true));
  PPO ppo(envs.spec(),
          with_a_counter(
              PPOOptions{.n_steps = 7, .batch_size = 5, .n_epochs = 2, .sequence_length = 3}),
          counting(counts));
  train(ppo, envs, {.steps = 105});
  REQUIRE(counts.trained.size() == 210);
  for (const auto& [steps_before, count] : counts.trained) CHECK(count == steps_before + 1);
}

TEST_CASE("each player remembers its own turns, in any seat and against the pool") {
  CountingCell::Counts counts;
  auto envs = vectorize<TicTacToe>(3);
  PPO ppo(
      envs.spec(),
      with_a_counter(PPOOptions{.n_steps = 16, .n_epochs = 1, .pool_size = 2, .pool_interval = 50}),
      counting(counts));
  train(ppo, envs, {.steps = 600});
  CHECK(std::ranges::max(counts.inferred) == 5);
  CHECK(std::ranges::max(counts.trained | std::views::values) == 5);
}

TEST_CASE("the steps left over at an episode's end are trained on") {
  auto envs = vectorize<Counter>(1, {}, 19);
  A2C a2c(envs.spec(), {.n_steps = 16, .update_at_episode_end = true});
  std::vector<double> sizes;
  Every watch(1, [&](Run& /*run*/) {
    if (a2c.updates() == std::ssize(sizes)) return;
    const auto& taken = a2c.histograms().at("actions").counts;
    sizes.push_back(taken[0] + taken[1]);
  });
  train(a2c, envs, {.steps = 38}, watch);
  CHECK(sizes == std::vector<double>{16, 3, 16, 3});
}

TEST_CASE("an image that is not read as one goes straight into a dense layer") {
  PPO ppo(tasks::Kart().spec(), {.hidden = {4}, .images = false});
  CHECK(ppo.policy().parameters()["actor.hidden.0.weight"].shape() == Shape{4, 4800});
}

TEST_CASE("the core alone trains pixels with memory on two threads, and resumes exactly") {
  const MemoryOver over = GENERATE(MemoryOver::steps, MemoryOver::frames);
  const PPOOptions options{.n_steps = 32,
                           .n_epochs = 1,
                           .hidden = {8},
                           .conv = conv::halving({8, 5}),
                           .memory = Cell::lstm,
                           .memory_size = 8,
                           .memory_over = over,
                           .threads = 2,
                           .layer_norm = true};
  auto envs = vectorize_wrapped<tasks::Kart>(4, {.resize = {16, 20}, .frame_stack = 3});
  PPO ppo(envs.spec(), options);
  const NamedTensors initial = ppo.policy().parameters();
  train(ppo, envs, {.steps = 200});
  const SavedFile halfway = saved_run(ppo, &envs);
  train(ppo, envs, {.steps = 200});

  PPO resumed(envs.spec(), options, dense_factory());
  CHECK(resume(halfway, resumed, &envs) == Resumed::exactly);
  train(resumed, envs, {.steps = 200});
  CHECK((resumed.policy().parameters() == ppo.policy().parameters()));
  for (const auto& [name, values] : ppo.policy().parameters()) {
    INFO(name);
    CHECK_FALSE(values == initial.at(name));
  }
}

TEST_CASE("threads cut a minibatch between its sequences, and so leave its gradient as it is") {
  const auto norm_on = [](int threads) {
    auto envs = vectorize<tasks::CartPole>(1);
    A2C a2c(envs.spec(),
            {.n_steps = 200, .sequence_length = 200, .memory = Cell::gru, .threads = threads});
    train(a2c, envs, {.steps = 200});
    return *a2c.metrics().find("gradient_norm");
  };
  CHECK_THAT(norm_on(3), near(norm_on(1), 1e-5));
}

}  // namespace canter::test
