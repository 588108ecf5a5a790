#include "support.hpp"

namespace canter::test {
namespace {

A2COptions averaged_over(float share) {
  return {.learning_rate = 1e-2, .n_steps = 4, .hidden = {4}, .average_weights = share};
}

double first_weight(const NeuralPolicy& policy) {
  return policy.parameters().at("actor.policy.weight").number(0, 0);
}

}  // namespace

TEST_CASE("update t counts in the average by a power of t, and training takes the same course") {
  const auto [share, power] = GENERATE(std::pair(1.0F, 1), std::pair(0.25F, 4));
  auto envs = vectorize<tasks::CartPole>(1);
  auto twin_envs = vectorize<tasks::CartPole>(1);
  A2C averaged(envs.spec(), averaged_over(share));
  A2C plain(envs.spec(), averaged_over(0));
  constexpr int updates = 10;
  double expected = 0;
  for (int t = 1; t <= updates; ++t) {
    train(averaged, envs, {.steps = 4});
    train(plain, twin_envs, {.steps = 4});
    expected += (std::pow(t, power) - std::pow(t - 1, power)) / std::pow(updates, power) *
                first_weight(plain.policy());
  }
  REQUIRE(plain.updates() == updates);
  CHECK_THAT(first_weight(averaged.policy()), near(expected));
  CHECK(std::abs(expected - first_weight(plain.policy())) > 1e-3);
  CHECK(averaged.trained_policy().parameters() == plain.policy().parameters());
  const std::string mean = "policy/normalizers/0/0/mean";
  CHECK(averaged.saved_policy().tensors.at(mean) == plain.saved_policy().tensors.at(mean));
}

TEST_CASE("a file plays as the average, and a checkpoint trains on from the latest weights") {
  const Folder folder;
  auto envs = vectorize<tasks::CartPole>(1);
  A2C a2c(envs.spec(), averaged_over(0.5F));
  train(a2c, envs, {.steps = 40});
  a2c.save(folder / "policy");
  checkpoint(folder / "run", a2c, envs);

  for (const char* name : {"policy", "run"})
    CHECK(load_policy(folder / name)->as_neural()->parameters() == a2c.policy().parameters());
  CHECK(load<A2C>(folder / "policy", envs).trained_policy().parameters() ==
        a2c.policy().parameters());
  CHECK(load<A2C>(folder / "run", envs, {.changes = {{"average_weights", 0}}})
            .policy()
            .parameters() == a2c.trained_policy().parameters());

  a2c.set_options({{"average_weights", 0.1}});
  CHECK_THROWS_WITH(a2c.set_options({{"average_weights", 0}}), has("only when a file is loaded"));
}

TEST_CASE("weights that are put into an averaged policy are the ones that are trained on") {
  auto envs = vectorize<tasks::CartPole>(1);
  A2C a2c(envs.spec(), averaged_over(0.5F));
  train(a2c, envs, {.steps = 40});
  NamedTensors weights = a2c.policy().parameters();
  weights.at("actor.policy.weight").vector() = 3;
  GENERATE(false, true) ? a2c.policy().set_parameters(weights) : set_parameters(a2c, weights);
  train(a2c, envs, {.steps = 8});
  CHECK_THAT(first_weight(a2c.trained_policy()), near(3, 0.5));
  CHECK_THAT(first_weight(a2c.policy()), near(3, 0.5));
}

TEST_CASE("an average follows a regrouping, and explores as its learner now does") {
  auto envs = vectorize<TicTacToe>(3);
  DQN dqn(envs.spec(), {.learning_starts = 0,
                        .batch_size = 8,
                        .hidden = {8},
                        .sharing = Sharing::selective,
                        .sharing_warmup = 150,
                        .sharing_k = 2,
                        .sharing_epochs = 1});
  train(dqn, envs, {.steps = 200});
  REQUIRE(&dqn.policy() != &dqn.trained_policy());
  CHECK(dqn.policy().n_groups() == 2);
  CHECK(dqn.policy().embeddings() == dqn.trained_policy().embeddings());
  dqn.set_options({{"epsilon", 0.5}});
  CHECK(dqn.saved_policy().tensors.at("policy/epsilon").number(0, 0) == 0.5);

  const Folder folder;
  checkpoint(folder / "run", dqn, envs);
  DQN latest =
      load<DQN>(folder / "run", envs, {.changes = {{"epsilon", 1}, {"average_weights", 0}}});
  CHECK(latest.saved_policy().tensors.at("policy/epsilon").number(0, 0) == 1);
}

TEST_CASE("an on-policy learner that is trained from outside is played with its latest weights") {
  auto envs = vectorize<tasks::CartPole>(2);
  A2C a2c(envs.spec(), averaged_over(1));
  for (int update = 0; update < 3; ++update)
    a2c.update_from(record(a2c.policy(), envs, {.episodes = 2}));
  CHECK(a2c.policy().parameters() == a2c.trained_policy().parameters());
}

TEST_CASE("learners conform with an average") {
  check_learner([](const EnvSpec& spec, std::uint32_t seed) {
    return std::make_unique<PPO>(
        spec,
        PPOOptions{
            .n_steps = 32, .n_epochs = 1, .hidden = {8}, .seed = seed, .average_weights = 0.1F});
  });
  check_learner([](const EnvSpec& spec, std::uint32_t seed) {
    return std::make_unique<SAC>(spec, SACOptions{.batch_size = 8,
                                                  .train_freq = 16,
                                                  .hidden = {8},
                                                  .seed = seed,
                                                  .average_weights = 0.1F});
  });
}

}  // namespace canter::test
