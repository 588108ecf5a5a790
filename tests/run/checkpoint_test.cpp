#include <catch2/catch_template_test_macros.hpp>

#include "support.hpp"

namespace canter::test {

TEMPLATE_TEST_CASE("N steps, a checkpoint and N more are 2N steps, bit for bit", "", A2C, PPO) {
  using Make = std::function<EnvPool()>;
  const Make make = GENERATE(
      as<Make>(), [] { return vectorize<tasks::CartPole>(3, {.seed = 1}); },
      [] { return vectorize<tasks::Pendulum>(3, {.max_steps = 30}); },
      [] { return vectorize<TicTacToe>(3); },
      [] { return vectorize<Lives>(3, {}, std::vector<Lives::Life>{{0, 9}, {2, 3}}); });
  const typename TestType::Options options{.learning_rate = Schedule::linear(1e-3, 0, 1000),
                                           .n_steps = 16,
                                           .returns = GENERATE(Returns::gae, Returns::monte_carlo),
                                           .hidden = {8},
                                           .seed = 5};
  constexpr int n = 337;  // a multiple of neither the rollout nor the environments
  const Folder folder;

  auto envs = make();
  TestType straight(envs.spec(), options);
  train(straight, envs, {.steps = std::int64_t{2} * n});
  {
    auto first_envs = make();
    TestType first(envs.spec(), options);
    train(first, first_envs, {.steps = n});
    checkpoint(folder / "run", first, first_envs);
  }
  auto later_envs = make();
  auto later = load<TestType>(folder / "run", later_envs);
  train(later, later_envs, {.steps = n});
  CHECK(later.updates() > 2);
  CHECK(later.policy().parameters() == straight.policy().parameters());
  CHECK(saved_run(later, &later_envs).tensors["learner/state/rng/state"] ==
        saved_run(straight, &envs).tensors["learner/state/rng/state"]);
  CHECK(later_envs.steps() == envs.steps());
}

TEST_CASE("an update that is interrupted is finished later, with the same bits") {
  struct Interrupt {};
  const PPOOptions options{.n_steps = 50, .batch_size = 16, .n_epochs = 3};
  auto envs = vectorize<TicTacToe>(2);
  PPO straight(envs.spec(), options);
  train(straight, envs, {.steps = 400});

  auto other_envs = vectorize<TicTacToe>(2);
  PPO first(envs.spec(), options);
  first.set_heartbeat([beats = GENERATE(0, 7, 30)]() mutable {
    if (beats-- == 0) throw Interrupt();
  });
  CHECK_THROWS_AS(train(first, other_envs, {.steps = 400}), Interrupt);
  PPO later(envs.spec(), options);
  resume(saved_run(first, &other_envs), later, &other_envs);
  train(later, other_envs, {.steps = 400 - other_envs.steps()});
  CHECK(later.policy().parameters() == straight.policy().parameters());
}

TEST_CASE("a run from a policy file keeps the critic's scale, and starts its schedules again") {
  auto envs = vectorize<tasks::CartPole>(8);
  A2C a2c(envs.spec(), {.learning_rate = Schedule::linear(1e-3, 0, 20'000)});
  train(a2c, envs, {.steps = 20'000});
  const float unit = a2c.policy().reward_scale().unit();
  resume(a2c.saved_policy(), a2c, &envs);
  CHECK(train(a2c, envs, {.steps = 40})["learning_rate"] > 9e-4);
  CHECK_THAT(a2c.policy().reward_scale().unit(), near(unit, 0.01 * unit));
}

TEST_CASE("a run resumed with a shorter time limit still has one") {
  auto envs = vectorize<tasks::Pendulum>(1);
  A2C a2c(envs.spec());
  train(a2c, envs, {.steps = 100});
  auto shorter = vectorize<tasks::Pendulum>(1, {.max_steps = 10});
  resume(saved_run(a2c, &envs), a2c, &shorter);
  CHECK(train(a2c, shorter, {.steps = 21})["episodes"] == 3);
}

TEST_CASE("resume says how much of the run it brought back") {
  const Folder folder;
  auto counters = vectorize<Counter>(2);
  auto matches = vectorize<Cue>(2, {}, Space::discrete(3));
  for (VecEnv* envs : {&counters, &matches}) {
    A2C a2c(envs->spec());
    train(a2c, *envs, {.steps = 50});
    checkpoint(folder / "run", a2c, *envs);
    a2c.save(folder / "policy");
    CHECK(resume(folder / "run", a2c, *envs) ==
          (envs == &counters ? Resumed::exactly : Resumed::new_episodes));
    CHECK(train(a2c, *envs, {.steps = 50})["steps"] == 100);
    CHECK(resume(folder / "policy", a2c, *envs) == Resumed::policy_only);
    CHECK(file_size(folder / "policy") < file_size(folder / "run"));
  }
}

TEST_CASE("a saved policy acts as it did, and within its Discrete's range") {
  const Folder folder;
  auto envs = vectorize<Cue>(4, {}, Space::discrete(3, -20));
  PPO ppo(envs.spec(), {.learning_rate = 1e-3, .n_steps = 32});
  train(ppo, envs, {.steps = 1000});
  ppo.save(folder / "policy");
  const EvaluateOptions sampled{.episodes = 200, .deterministic = false};
  CHECK(evaluate(*load_policy(folder / "policy"), envs, sampled).mean ==
        evaluate(ppo.policy(), envs, sampled).mean);
  CHECK(evaluate(*load_policy(folder / "policy"), envs).mean == 1);
}

TEST_CASE("a file that does not fit is refused, and changes nothing") {
  const Folder folder;
  auto envs = vectorize<tasks::CartPole>(2);
  PPO ppo(envs.spec(), {.n_steps = 8});
  train(ppo, envs, {.steps = 50});
  const SavedFile before = saved_run(ppo, &envs);

  const auto refuses = [&](auto other, EnvPool other_envs, const std::string& message) {
    checkpoint(folder / "other", other, other_envs);
    CHECK_THROWS_WITH(resume(folder / "other", ppo, envs), has(message));
    CHECK(saved_run(ppo, &envs).tensors == before.tensors);
  };
  const auto poles = [](int n) { return vectorize<tasks::CartPole>(n); };
  refuses(PPO(envs.spec(), {.critic_hidden = {{64, 32}}}), poles(2),
          "critic_hidden [64,32], not null");
  refuses(PPO(envs.spec(), {.hidden = {64, 64, 64}}), poles(2), "hidden [64,64,64], not [64,64]");
  refuses(PPO(envs.spec(), {.activation = Activation::relu}), poles(2), "activation \"relu\"");
  refuses(PPO(envs.spec(), {.optimizer = OptimizerKind::rmsprop}), poles(2), "\"rmsprop\", not");
  refuses(A2C(envs.spec()), poles(2), "a run of A2C");
  refuses(PPO(tasks::Acrobot().spec()), vectorize<tasks::Acrobot>(1), "observes Box([6]");
  CHECK_THROWS_WITH(load<A2C>(folder / "other"), has("saved by PPO"));
}

}  // namespace canter::test
