#include <catch2/catch_template_test_macros.hpp>
#include <cfenv>

#include "support.hpp"

namespace canter::test {

namespace {

bool finite_weights(const NamedTensors& parameters) {
  return std::ranges::all_of(parameters,
                             [](const auto& p) { return p.second.vector().allFinite(); });
}

/// A Counter that turns bad at its third step.
class Poisoned final : public Counter {
 public:
  Poisoned(double reward, double observation)
      : Counter(100), reward_(reward), observation_(observation) {}
  Outcome step(Action action) override {
    Counter::step(action);
    return {.reward = count == 3 ? reward_ : 0};
  }
  void observe(ObservationWriter out) const override { out.set({count == 3 ? observation_ : 0}); }

 private:
  double reward_;
  double observation_;
};

}  // namespace

TEMPLATE_TEST_CASE("each kind of action is learned", "", A2C, PPO) {
  const auto [space, masked] =
      GENERATE(table<Space, bool>({{Space::discrete(3, 7), false},
                                   {Space::discrete(4), true},
                                   {Space::multi_discrete({3, 4}, {-1, 0}), true},
                                   {Space::multi_binary(2), false},
                                   {Space::box(-1, 1, {2}), false}}));
  const Returns returns = GENERATE(Returns::gae, Returns::monte_carlo);
  CAPTURE(space.describe(), masked, returns);
  auto envs = vectorize<Cue>(16, {}, space, masked);
  TestType learner(envs.spec(), {.learning_rate = Schedule::linear(3e-3, 0, 20'000),
                                 .n_steps = 8,
                                 .returns = returns,
                                 .hidden = {16},
                                 .log_std_init = -1});
  train(learner, envs, {.steps = 20'000});
  CHECK(evaluate(learner.policy(), envs, {.episodes = 64}).mean > 0.9);
}

TEMPLATE_TEST_CASE("values are in the environment's units, and tell a limit from an ending", "",
                   A2C, PPO) {
  const bool terminates = GENERATE(true, false);
  const bool normalize = GENERATE(true, false);
  auto envs = vectorize<Counter>(8, {}, 3, terminates);
  TestType learner(envs.spec(), {.learning_rate = Schedule::linear(1e-2, 0, 40'000),
                                 .n_steps = 6,
                                 .gamma = 0.5F,
                                 .normalize_rewards = normalize,
                                 .hidden = {16}});
  train(learner, envs, {.steps = 40'000});
  Batch batch(envs.spec());
  batch.request_action(0).set({2});
  CHECK_THAT(learner.policy().value(batch, 0), near(terminates ? 1 : 2, 0.1));
}

TEST_CASE("65 samples in batches of 64, or one alone, leave the weights finite") {
  auto envs = vectorize<tasks::CartPole>(1);
  PPO ppo(envs.spec(), {.n_steps = GENERATE(1, 65), .batch_size = 64});
  train(ppo, envs, {.steps = 130});
  CHECK(ppo.updates() >= 2);
  CHECK(finite_weights(ppo.policy().parameters()));
}

TEST_CASE("before the first step of masked PPO, every ratio is 1") {
  auto envs = vectorize<Cue>(8, {}, Space::discrete(5), true);
  PPO ppo(envs.spec(), {.learning_rate = 0.05, .n_steps = 8, .n_epochs = 1, .clip_range = 1e-5});
  for (int update = 0; update < 5; ++update) {
    NamedNumbers report = train(ppo, envs, {.steps = 64});
    CHECK_THAT(report["approx_kl"], near(0, 1e-7));
    CHECK(report["clip_fraction"] == 0);
    CHECK(report["entropy"] < std::log(4) + 1e-5);
  }
}

TEST_CASE("the KL stop ends an update early") {
  const auto kl_after_an_update = [](std::optional<float> target) {
    auto envs = vectorize<tasks::CartPole>(4);
    PPO ppo(envs.spec(),
            {.learning_rate = 1e-3, .n_epochs = 50, .clip_range = 10, .target_kl = target});
    return train(ppo, envs, {.steps = 2048})["approx_kl"];
  };
  CHECK(kl_after_an_update(0.002F) < 0.003);
  CHECK(kl_after_an_update(std::nullopt) > 0.03);
}

TEST_CASE("the actor and the critic each follow their own rate") {
  auto envs = vectorize<tasks::Pendulum>(2);
  const bool actor_moves = GENERATE(true, false);
  A2C a2c(envs.spec(), {.learning_rate = actor_moves ? 1e-3 : 0,
                        .critic_learning_rate = actor_moves ? 0 : 1e-3});
  const NamedTensors before = a2c.policy().parameters();
  train(a2c, envs, {.steps = 100});
  for (const auto& [name, tensor] : a2c.policy().parameters()) {
    CHECK((tensor == before.at(name)) == (name.starts_with("critic") == actor_moves));
  }
}

TEST_CASE("an entropy bonus keeps a policy from settling") {
  const auto entropy = [](double weight) {
    auto envs = vectorize<Cue>(16, {}, Space::discrete(3));
    A2C a2c(envs.spec(), {.learning_rate = 3e-3, .ent_coef = weight});
    return train(a2c, envs, {.steps = 20'000})["entropy"];
  };
  CHECK(entropy(0) < 0.1);
  CHECK(entropy(3) > 1);
}

TEST_CASE("a number that is not finite is named, and the weights stay as they were") {
  const auto [reward, observation, message] = GENERATE(table<double, double, std::string>({
      {NAN, 0, "the reward is NaN (environment 0, agent 'agent', step 3)"},
      {0, -HUGE_VAL,
       "the observation holds minus infinity at index 0 (environment 0, agent 'agent', step 3)"},
      {1e30, 0, "the value loss is infinity"},
  }));
  auto envs = vectorize<Poisoned>(2, {}, reward, observation);
  A2C a2c(envs.spec(), {.n_steps = 3, .normalize_rewards = false});
  const NamedTensors before = a2c.policy().parameters();
  CHECK_THROWS_WITH(train(a2c, envs, {.steps = 6}), has(message));
  CHECK(a2c.policy().parameters() == before);
  if (!std::isfinite(reward) || reward == 0) train(a2c, envs, {.steps = 4});  // it can go on
  CHECK(finite_weights(a2c.policy().parameters()));
}

TEST_CASE("no legal action is an error only on a row that must act") {
  const EnvSpec spec = TicTacToe().spec();
  PPO ppo(spec);
  Batch batch(spec);
  batch.request_action(0).values().setZero();
  CHECK_NOTHROW(ppo.act(batch));  // O's mask is all zeros
  batch.next_step();
  std::ranges::fill(batch.request_action(1).mask(), 0);
  CHECK_THROWS_WITH(ppo.act(batch), has("no legal action (environment 0, agent 'O', step 1)"));
}

TEST_CASE("the same seed and threads give the same weights, and the host's settings stay") {
  const int threads = GENERATE(1, 3);
  const auto weights = [&](std::int64_t seed) {
    auto envs = vectorize<tasks::CartPole>(128, {.seed = seed, .threads = threads});
    PPO ppo(envs.spec(),
            {.n_steps = 8, .batch_size = 512, .n_epochs = 2, .seed = seed, .threads = threads});
    train(ppo, envs, {.steps = 5000});
    return ppo.policy().parameters();
  };
  CHECK(weights(1) == weights(1));
  CHECK(weights(1) != weights(2));
  const volatile float tiny = std::numeric_limits<float>::min();
  CHECK(tiny / 2 != 0);  // denormals are not flushed
  CHECK(std::fegetround() == FE_TONEAREST);
}

TEST_CASE("threads split a gradient without changing it") {
  const auto weights = [](int threads) {
    auto envs = vectorize<tasks::Pendulum>(1);
    A2C a2c(envs.spec(), {.n_steps = 1000, .optimizer_eps = 1, .threads = threads});
    train(a2c, envs, {.steps = 3000});
    return a2c.policy().parameters();
  };
  const NamedTensors alone = weights(1);
  for (const auto& [name, tensor] : weights(3))
    CHECK(tensor.vector().isApprox(alone.at(name).vector(), 1e-3F));
}

}  // namespace canter::test
