#include "torch/first_update.hpp"

namespace canter::test {
namespace {

DQNOptions once_after(int steps, DQNOptions options) {
  options.buffer_size = 8;
  options.learning_starts = options.pretrain_updates = 0;
  options.train_freq = steps;
  options.gamma = 0.9F;
  options.n_steps = 2;
  options.huber_delta = 1;
  options.max_grad_norm = std::nullopt;
  options.weight_decay = options.average_weights = 0;
  options.normalize_observations = options.normalize_rewards = false;
  return options;
}

}  // namespace

TEST_CASE("DQfD's gradient is autograd's, on both engines") {
  auto envs = vectorize<TicTacToe>(1);
  RandomPolicy random;
  const float munchausen = GENERATE(0.0F, 0.9F);
  DQfD dqfd(envs.spec(), demonstrate(random, envs, {.episodes = 1}),
            once_after(12, {.batch_size = 20,
                            .n_step_coef = 0.5F,
                            .margin_coef = 2,
                            .hidden = {8},
                            .dueling = true,
                            .munchausen = munchausen}),
            GENERATE(native_factory(), libtorch::factory()));
  const FirstUpdate update(dqfd, envs, 12);
  const Leaves own = update.before("q");
  const Leaves target = update.target("networks", "q");

  const TransitionStore& store = dqfd.transitions();
  Observations seen(envs.spec().agents[0].observation, 1, 9);
  const auto q = [&](const Leaves& w) {
    const torch::Tensor x =
        layer(w, "hidden.0", libtorch::borrow(seen.arrays[0])[0].clone()).relu();
    return (layer(w, "value", x) + layer(w, "advantage", x) - layer(w, "advantage", x).mean())
        .masked_fill(libtorch::borrow(seen.masks)[0] == 0, -1e9);
  };
  constexpr double temperature = 0.03;
  const auto log_pi = [](const torch::Tensor& of) { return (of / temperature).log_softmax(0); };
  const std::vector<int>& drawn = update.buffer->drawn;
  const auto shown =
      std::ranges::count_if(drawn, [&](int slot) { return slot < store.demonstrations(); });
  torch::Tensor loss = torch::zeros({});
  for (const int slot : drawn) {
    store.read(slot, {seen, 0});
    const torch::Tensor values = q(own);
    const torch::Tensor taken = values[store.action(slot)];
    for (const auto& [n, coef] : {std::pair(1, 1.0), std::pair(2, 0.5)}) {
      const auto [reward, discount, last, inner_discounts] = store.window(slot, n, 0.9F);
      store.read_next(last, {seen, 0});
      const torch::Tensor next =
          munchausen > 0 ? (log_pi(q(own)).exp() * (q(target) - temperature * log_pi(q(own)))).sum()
                         : q(target)[q(own).argmax()];
      const torch::Tensor bonus = (temperature * log_pi(values)[store.action(slot)]).clamp_min(-1);
      const torch::Tensor goal = (reward + munchausen * bonus + discount * next).detach();
      loss = loss + coef * InTurn::weight(slot) * torch::huber_loss(taken, goal) / 20;
    }
    if (slot >= store.demonstrations()) continue;
    const torch::Tensor margins = 0.8 * (torch::arange(9) != store.action(slot));
    loss = loss + 2 * InTurn::weight(slot) * ((values + margins).max() - taken) / shown;
  }
  loss.backward();
  update.check_gradients("networks", "q", own);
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
  const Leaves own = update.before("q");
  const Leaves target = update.target("networks", "q");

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
      const auto [reward, discount, last, inner_discounts] = store.window(slot, 2, 0.9F);
      torch::Tensor goal = torch::full({}, reward);
      for (const int k : {0, 1})
        goal = goal +
               discount / 2 *
                   q(target, last % length + 1)[k][q(own, last % length + 1)[k].argmax()].detach();
      for (const int k : {0, 1})
        loss = loss +
               InTurn::weight(drawn) / 2 *
                   torch::huber_loss(
                       q(own, slot % length)[k][static_cast<int>(store.actions(slot)[k])], goal);
      ++rows;
    }
  }
  (loss / rows).backward();
  update.check_gradients("networks", "q", own);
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
