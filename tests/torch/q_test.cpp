#include <canter/torch/factory.hpp>

#include "support.hpp"

namespace canter::test {
namespace {

using Leaves = std::map<std::string, torch::Tensor>;

/// Draws every slot in turn, each with a weight of its own.
struct InTurn final : ReplayBuffer {
  static float weight(int slot) { return 0.5F + 0.1F * static_cast<float>(slot % 7); }
  void add(const Added& transition) override { size = std::max(size, transition.slot + 1); }
  void sample(const Draw& draw) override {
    drawn.clear();
    for (int i = 0; i < std::ssize(draw.slots); ++i)
      draw.weights[i] = weight(drawn.emplace_back(draw.slots[i] = i % size));
  }
  void clear() override { size = 0; }

  int size = 0;
  std::vector<int> drawn;
};

/// A learner's first update, from networks that differ from their targets.
struct FirstUpdate {
  FirstUpdate(DQN& dqn, VecEnv& envs, std::int64_t steps) {
    SavedFile run = saved_run(dqn, nullptr);
    Rng rng;
    for (auto& [name, values] : run.tensors) {
      if (name.starts_with("policy/networks/"))
        values.vector() += 0.5F * random_matrix(values.size(), 1, rng).col(0);
    }
    dqn.set_buffer(buffer);
    resume(run, dqn, nullptr);
    own = leaves(run, "policy/networks/0/q/");
    target = leaves(run, "learner/state/networks/target/0/q/");
    train(dqn, envs, {.steps = steps});
    REQUIRE(dqn.updates() == 1);
    moments = leaves(saved_run(dqn, nullptr), "learner/state/networks/optimizer/0/q/mean/");
  }

  static Leaves leaves(const SavedFile& run, const std::string& prefix) {
    Leaves found;
    for (const auto& [name, values] : run.tensors) {
      if (name.starts_with(prefix))
        found[name.substr(prefix.size())] = libtorch::borrow(values).clone().requires_grad_();
    }
    return found;
  }

  /// After one step, Adam's mean is a tenth of the gradient.
  void check_gradient_of(const torch::Tensor& loss) const {
    loss.backward();
    REQUIRE(moments.size() == own.size());
    for (const auto& [name, mean] : moments)
      CHECK(difference(own.at(name).grad(), (10 * mean).data_ptr<float>()) < 1e-5);
  }

  std::shared_ptr<InTurn> buffer = std::make_shared<InTurn>();
  Leaves own, target, moments;
};

torch::Tensor layer(const Leaves& w, const std::string& name, const torch::Tensor& x) {
  return torch::linear(x, w.at(name + ".weight"), w.at(name + ".bias"));
}

DQNOptions once_after(int steps, DQNOptions options) {
  options.buffer_size = 8;
  options.learning_starts = options.pretrain_updates = 0;
  options.train_freq = steps;
  options.gamma = 0.9F;
  options.n_steps = 2;
  options.huber_delta = 1;
  options.max_grad_norm = std::nullopt;
  options.weight_decay = 0;
  options.normalize_observations = options.normalize_rewards = false;
  return options;
}

}  // namespace

TEST_CASE("DQfD's gradient is autograd's, on both engines") {
  auto envs = vectorize<TicTacToe>(1);
  RandomPolicy random;
  DQfD dqfd(envs.spec(), demonstrate(random, envs, {.episodes = 1}),
            once_after(12, {.batch_size = 20,
                            .n_step_coef = 0.5F,
                            .margin_coef = 2,
                            .hidden = {8},
                            .dueling = true}),
            GENERATE(native_factory(), libtorch::factory()));
  const FirstUpdate update(dqfd, envs, 12);

  const TransitionStore& store = dqfd.transitions();
  Observations seen(envs.spec().agents[0].observation, 1, 9);
  const auto q = [&](const Leaves& w) {
    const torch::Tensor x =
        layer(w, "hidden.0", libtorch::borrow(seen.arrays[0])[0].clone()).relu();
    return (layer(w, "value", x) + layer(w, "advantage", x) - layer(w, "advantage", x).mean())
        .masked_fill(libtorch::borrow(seen.masks)[0] == 0, -1e9);
  };
  const std::vector<int>& drawn = update.buffer->drawn;
  const auto shown =
      std::ranges::count_if(drawn, [&](int slot) { return slot < store.demonstrations(); });
  torch::Tensor loss = torch::zeros({});
  for (const int slot : drawn) {
    store.read(slot, {seen, 0});
    const torch::Tensor values = q(update.own);
    const torch::Tensor taken = values[store.action(slot)];
    for (const auto& [n, coef] : {std::pair(1, 1.0), std::pair(2, 0.5)}) {
      const auto [reward, discount, last] = store.window(slot, n, 0.9F);
      store.read_next(last, {seen, 0});
      const torch::Tensor goal =
          reward + discount * q(update.target)[q(update.own).argmax()].detach();
      loss = loss + coef * InTurn::weight(slot) * torch::huber_loss(taken, goal) / 20;
    }
    if (slot >= store.demonstrations()) continue;
    const torch::Tensor margins = 0.8 * (torch::arange(9) != store.action(slot));
    loss = loss + 2 * InTurn::weight(slot) * ((values + margins).max() - taken) / shown;
  }
  update.check_gradient_of(loss);
}

TEST_CASE("a recurrent, branching DQN's gradient flows through a sequence, and not its burn-in") {
  constexpr int length = 4;  // of an episode, which is truncated
  const bool is_burned_in = GENERATE(true, false);
  const int longest = is_burned_in ? 1 : 10'000;
  auto envs = vectorize<Counter>(1, {}, length, false, Space::multi_discrete({3, 2}));
  DQN dqn(envs.spec(),
          once_after(8, {.batch_size = 8 * longest,
                         .hidden = {},
                         .memory = Cell::gru,
                         .memory_size = 5,
                         .sequence_length = longest}),
          libtorch::factory());
  const FirstUpdate update(dqn, envs, 8);

  const auto q = [&](const Leaves& w, int step) {
    torch::Tensor state = torch::zeros({1, 5});
    for (int seen = 0; seen <= step; ++seen) {
      state = torch::gru_cell(torch::full({1, 1}, 1.0F * static_cast<float>(seen)),
                              is_burned_in ? state.detach() : state, w.at("memory.weight_ih_l0"),
                              w.at("memory.weight_hh_l0"), w.at("memory.bias_ih_l0"),
                              w.at("memory.bias_hh_l0"));
    }
    return layer(w, "q", state[0]).split_with_sizes({3, 2});
  };
  const TransitionStore& store = dqn.transitions();
  torch::Tensor loss = torch::zeros({});
  int rows = 0;
  for (const int drawn : update.buffer->drawn) {
    for (int slot = 0; slot < store.size(); ++slot) {
      if (is_burned_in ? slot != drawn : slot / length != drawn / length) continue;
      const auto [reward, discount, last] = store.window(slot, 2, 0.9F);
      torch::Tensor goal = torch::full({}, reward);
      for (const int k : {0, 1})
        goal = goal + discount / 2 *
                          q(update.target,
                            last % length + 1)[k][q(update.own, last % length + 1)[k].argmax()]
                              .detach();
      for (const int k : {0, 1})
        loss = loss +
               InTurn::weight(drawn) / 2 *
                   torch::huber_loss(
                       q(update.own, slot % length)[k][static_cast<int>(store.actions(slot)[k])],
                       goal);
      ++rows;
    }
  }
  update.check_gradient_of(loss / rows);
}

TEST_CASE("a recurrent DQN conforms") {
  check_learner([](const EnvSpec& spec, std::uint32_t seed) {
    return std::make_unique<DQN>(spec,
                                 DQNOptions{.learning_starts = 0,
                                            .batch_size = 32,
                                            .train_freq = 32,
                                            .prioritized = true,
                                            .hidden = {8},
                                            .memory = Cell::lstm,
                                            .memory_size = 4,
                                            .seed = seed},
                                 libtorch::factory());
  });
}

}  // namespace canter::test
