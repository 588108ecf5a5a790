#include <canter/torch/factory.hpp>

#include "support.hpp"

namespace canter::test {

TEST_CASE("DQfD's gradient is autograd's, on both engines") {
  const NetworkFactory factory = GENERATE(dense_factory(), libtorch::factory());
  auto envs = vectorize<TicTacToe>(1);
  const DQNOptions options = DQfD(envs.spec(), {.gamma = 0.9F,
                                                .n_steps = 2,
                                                .n_step_coef = 0.5F,
                                                .hidden = {8},
                                                .normalize_observations = false,
                                                .dueling = true})
                                 .options();
  Rng rng;
  ThreadPool pool(1);
  QPolicy policy(envs.spec(), narrow<QOptions>(options), rng, factory);
  Network& online = *policy.networks(0).networks[0];
  const NamedTensors target = online.parameters();
  QTrainer trainer(policy, pool, options);
  NamedTensors moved = target;
  for (auto& [name, values] : moved) values.vector() += random_matrix(values.size(), 1, rng).col(0);
  online.set_parameters(moved);

  TransitionStore store(envs.spec(), 100);
  UniformReplay buffer;
  RandomPolicy random;
  for (const Trajectory& game : record(random, envs, {.episodes = 1}))
    store.add_demonstration(game, buffer);
  Actions actions(envs.spec());
  std::vector<int> rows;
  for (int step = 0; step < 12; ++step) {
    random.act({.batch = envs.batch(), .rows = acting_rows(envs.batch(), rows), .rng = rng},
               actions);
    store.act(envs.batch(), rows, actions);
    store.observe(envs.step(actions), buffer);
  }
  QTrainer::Minibatch minibatch;
  for (int slot = 0; slot < store.size(); ++slot) {
    minibatch.slots.push_back(slot);
    minibatch.weights.push_back(0.5F + rng.uniform());
  }
  trainer.backpropagate(store, minibatch, {.huber_delta = 1, .margin = options.margin}, 2);

  using Leaves = std::map<std::string, torch::Tensor>;
  const auto leaves_of = [](const NamedTensors& tensors) {
    Leaves leaves;
    for (const auto& [name, values] : tensors)
      leaves[name] = libtorch::borrow(values).clone().requires_grad_();
    return leaves;
  };
  const Leaves own = leaves_of(moved);
  const Leaves old = leaves_of(target);
  Observations seen(envs.spec().agents[0].observation, 1, 9);
  const auto q = [&](const Leaves& w) {
    const auto layer = [&](const std::string& name, const torch::Tensor& x) {
      return torch::linear(x, w.at(name + ".weight"), w.at(name + ".bias"));
    };
    const torch::Tensor x = layer("hidden.0", libtorch::borrow(seen.arrays[0])[0].clone()).relu();
    return (layer("value", x) + layer("advantage", x) - layer("advantage", x).mean())
        .masked_fill(libtorch::borrow(seen.masks)[0] == 0, -1e9);
  };
  torch::Tensor loss = torch::zeros({});
  for (int slot = 0; slot < store.size(); ++slot) {
    store.read(slot, {seen, 0});
    const torch::Tensor values = q(own);
    const torch::Tensor taken = values[store.action(slot)];
    for (const auto& [n, coef] : {std::pair(1, 1.0), std::pair(2, 0.5)}) {
      const auto [reward, discount, last] = store.window(slot, n, 0.9F);
      store.read_next(last, {seen, 0});
      const torch::Tensor goal = reward + discount * q(old)[q(own).argmax()].detach();
      loss = loss + coef * minibatch.weights[slot] * torch::huber_loss(taken, goal) / store.size();
    }
    if (slot >= store.demonstrations()) continue;
    const torch::Tensor margins = 0.8 * (torch::arange(9) != store.action(slot));
    loss = loss + 2 * minibatch.weights[slot] * ((values + margins).max() - taken) /
                      store.demonstrations();
  }
  loss.backward();
  for (const auto& [name, gradient] : online.gradients())
    CHECK(difference(own.at(name).grad(), gradient.vector().data()) < 1e-5);
}

}  // namespace canter::test
