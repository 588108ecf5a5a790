#include "support.hpp"

namespace canter::test {

namespace {

struct Tally final : Callback {
  void on_start(Run& /*run*/) override { ++starts; }
  void on_episode(Run& /*run*/, const Episode& episode) override { reward += episode.total(); }
  void on_update(Run& /*run*/) override { ++updates; }
  void on_step(Run& /*run*/) override { ++steps; }
  void on_end(Run& /*run*/) override { ++ends; }

  int starts = 0, updates = 0, steps = 0, ends = 0;
  double reward = 0;
};

}  // namespace

TEST_CASE("callbacks see every step, episode and update") {
  auto envs = vectorize<Counter>(4);
  A2C a2c(envs.spec());
  Tally tally;
  std::vector<std::int64_t> marks;
  train(a2c, envs, {.steps = 120}, tally,
        Every(50, [&](Run& run) { marks.push_back(run.steps()); }));
  CHECK(std::tie(tally.starts, tally.steps, tally.updates, tally.ends) == std::tuple(1, 30, 6, 1));
  CHECK(tally.reward == 120);
  CHECK(marks == std::vector<std::int64_t>{52, 100});
  CHECK(train(a2c, envs, {}, Every(8, &Run::stop))["steps"] == 128);
}

TEST_CASE("an exception in an environment or a callback reaches the caller as itself") {
  struct Mine : std::exception {};
  struct Throwing : Counter {
    explicit Throwing(bool is_faulty) : faulty(is_faulty) {}
    Outcome step(Action action) override {
      return std::exchange(faulty, false) ? throw Mine() : Counter::step(action);
    }
    bool faulty;
  };
  int made = 0;
  auto envs = vectorize(4, {.threads = 2}, [&] { return std::make_unique<Throwing>(++made == 4); });
  A2C a2c(envs.spec());
  CHECK_THROWS_AS(train(a2c, envs, {}), Mine);
  CHECK_THROWS_AS(train(a2c, envs, {}, Every(10, [](Run&) { throw Mine(); })), Mine);
  CHECK(train(a2c, envs, {.steps = 100})["return"] == 3);
}

TEST_CASE("evaluation does not favour short episodes") {
  int made = 0;
  auto envs = vectorize(2, {}, [&] { return std::make_unique<Counter>(++made == 1 ? 1 : 9); });
  RandomPolicy policy;
  const Evaluation result = evaluate(policy, envs, {.episodes = 10});
  CHECK(result.mean == 5);
  CHECK(result.std == 4);
  CHECK(result.episodes.size() == 10);
}

TEST_CASE("evaluation uses up none of training's steps, and gives up on an endless episode") {
  auto envs = vectorize<Counter>(2);
  A2C a2c(envs.spec());
  train(a2c, envs, {.steps = 100},
        Every(10, [](Run& run) { evaluate(run.learner.policy(), run.envs); }));
  CHECK(a2c.steps() == 100);
  auto endless = vectorize<Counter>(1, {}, -1);
  CHECK_THROWS_WITH(evaluate(a2c.policy(), endless, {.patience = 50}),
                    has("not ended in 50 steps"));
}

TEST_CASE("mistakes in a caller's own loop are named") {
  auto envs = vectorize<TicTacToe>(1);
  PPO ppo(envs.spec());
  Actions actions = ppo.act(envs.batch());
  CHECK_THROWS_WITH(ppo.observe(envs.batch()), has("step first"));
  actions.set(0, 9);
  CHECK_THROWS_WITH(envs.step(actions), has("holds 9, which is outside Discrete(9)"));
  actions.set(0, 4);
  envs.step(actions);
  actions.set(1, 4);
  CHECK_THROWS_WITH(envs.step(actions), has("which its mask forbids (environment 0, agent 'O'"));
  actions.set(1, 5);
  CHECK_THROWS_WITH(ppo.act(envs.step(actions)), has("act was called twice"));
}

TEST_CASE("a report does not make up a number that it lacks") {
  auto envs = vectorize<tasks::Pendulum>(1);
  A2C a2c(envs.spec());
  CHECK_THROWS_WITH(train(a2c, envs, {.steps = 10})["return"], has("no number 'return'"));
  CHECK(a2c.metrics()["value_loss"] > 0);
}

TEST_CASE("the progress bar ends full, with the return") {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  auto envs = vectorize<Counter>(4);
  A2C a2c(envs.spec());
  train(a2c, envs, {.steps = 100}, ProgressBar(file.get()));
  std::string text(std::ftell(file.get()), ' ');
  REQUIRE(std::fseek(file.get(), 0, SEEK_SET) == 0);
  REQUIRE(std::fread(text.data(), 1, text.size(), file.get()) == text.size());
  CHECK_THAT(text, has("====] 100/100 steps") && has("return 3"));
}

}  // namespace canter::test
