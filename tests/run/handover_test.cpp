// Environments and batches that pass from one learner to another.

#include "support.hpp"

namespace canter::test {

TEST_CASE("a new learner trains in used environments as it would in new ones") {
  const auto run = [](VecEnv& envs) {
    A2C a2c(envs.spec(), {.hidden = {4}});
    const NamedNumbers report = train(a2c, envs, {.until = 300});
    return std::tuple(a2c.policy().parameters(), report["steps"], report["episodes"]);
  };
  auto used = vectorize<tasks::CartPole>(3);
  auto fresh = vectorize<tasks::CartPole>(3);
  PPO other(used.spec());
  train(other, used, {.steps = 1000});
  CHECK(run(used) == run(fresh));
}

TEST_CASE("learners that take turns in a game keep their own counts") {
  auto envs = vectorize<TicTacToe>(2);
  auto others = vectorize<TicTacToe>(2);
  A2C first(envs.spec());
  DQN second(envs.spec());
  for (int round = 1; round <= 4; ++round) {
    CHECK(train(first, round == 3 ? others : envs, {.steps = 6})["steps"] == 6 * round);
    CHECK(train(second, envs, {.steps = 4})["steps"] == 4 * round);
  }
}

TEST_CASE("no transition is spliced across steps that the learner did not see") {
  auto envs = vectorize<Counter>(1, {}, 500);
  DQN dqn(envs.spec());
  A2C other(envs.spec());
  train(dqn, envs, {.steps = 3});
  for (int step = 0; step < 5; ++step) other.observe(envs.step(other.act(envs.batch())));
  CHECK_THROWS_WITH(dqn.act(envs.batch()), has("does not follow"));
  train(dqn, envs, {.steps = 2});
  CHECK(envs.batch().observation(0).values()[0] == 2);

  auto elsewhere = vectorize<Counter>(1, {}, 500);
  elsewhere.batch();
  CHECK_THROWS_WITH(dqn.observe(elsewhere.step(dqn.act(envs.batch()))), has("does not follow"));
}

TEST_CASE("a checkpoint without environments keeps the count of steps") {
  const Folder folder;
  auto envs = vectorize<TicTacToe>(2);
  A2C a2c(envs.spec());
  train(a2c, envs, {.steps = 102});
  checkpoint(folder / "run", a2c);
  Resumed how{};
  auto later = load<A2C>(folder / "run", {.resumed = &how});
  CHECK(how == Resumed::new_episodes);
  CHECK(train(later, envs, {.until = 150})["steps"] == 150);
}

TEST_CASE("a caller's own loop resumes exactly with its batch") {
  const Folder folder;
  const EnvSpec spec = Counter().spec();
  const auto tick = [](Learner& learner, Batch& batch, int from, int to) {
    for (int time = from; time < to; ++time) {
      const int choice = learner.act(batch)[0].choice();
      batch.next_step();
      batch.report(0, {.reward = 1.0 * choice});
      batch.request_action(0).set({time});
      learner.observe(batch);
    }
  };
  A2C a2c(spec);
  Batch batch(spec);
  batch.request_action(0).set({0});
  tick(a2c, batch, 0, 13);
  checkpoint(folder / "run", a2c, batch);
  tick(a2c, batch, 13, 30);

  A2C later(spec);
  Batch other(spec);
  CHECK(resume(folder / "run", later, other) == Resumed::exactly);
  tick(later, other, 13, 30);
  CHECK(later.policy().parameters() == a2c.policy().parameters());
}

TEST_CASE("a run with a buffer of one's own does not go on without one") {
  const Folder folder;
  auto envs = vectorize<Counter>(1);
  DQN dqn(envs.spec());
  dqn.set_buffer(std::make_shared<UniformReplay>());
  checkpoint(folder / "run", dqn, envs);
  CHECK_THROWS_WITH(load<DQN>(folder / "run", envs), has("set_buffer"));
  CHECK(resume(folder / "run", dqn, envs) == Resumed::exactly);
}

TEST_CASE("a pool may be larger after a checkpoint") {
  auto envs = vectorize<TicTacToe>(2);
  A2C small(envs.spec(), {.pool_size = 1, .pool_interval = 20});
  train(small, envs, {.steps = 200});
  A2C large(envs.spec(), {.pool_size = 4, .pool_interval = 20});
  resume(saved_run(small, &envs), large, &envs);
  CHECK(large.seats().pool_size() < 4);
  train(large, envs, {.steps = 200});
  CHECK(large.seats().pool_size() == 4);
}

}  // namespace canter::test
