#include <future>

#include "support.hpp"

namespace canter::test {
namespace {

void step_in(Background& background, VecEnv& envs, int steps) {
  for (int i = 0; i < steps; ++i) background.observe(envs.step(background.act(envs.batch())));
}

/// Holds the learner's thread up for as long as it lives.
class Stall {
 public:
  explicit Stall(Background& background) {
    background.post([released = release_.get_future().share()](Learner&) { released.wait(); });
  }
  ~Stall() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

template <class L>
double learned_in_background(const Space& action, const typename L::Options& options) {
  auto envs = vectorize<Cue>(4, {}, action, action.is_discrete());
  L learner(envs.spec(), options);
  Background background(learner);
  for (int i = 0; i < 40; ++i) {
    {
      const Stall stall(background);  // so that the weights which act are always old
      step_in(background, envs, 40);
    }
    background.wait();
  }
  CHECK(learner.steps() == 6400);
  CHECK(background.report().find("policy_lag") > 0);
  return evaluate(learner.policy(), envs, {.episodes = 30}).mean;
}

}  // namespace

TEST_CASE("every learner learns in the background, from weights that lag") {
  const Space choice = Space::discrete(3);
  const Space range = Space::box(-1, 1, {1});
  const Widths small{16};
  CHECK(learned_in_background<PPO>(choice,
                                   {.learning_rate = 3e-3, .n_steps = 16, .hidden = small}) == 1);
  CHECK(learned_in_background<PPO>(range, {.learning_rate = 3e-3, .n_steps = 16, .hidden = small}) >
        0.85);
  CHECK(learned_in_background<A2C>(choice, {.learning_rate = 3e-3, .hidden = small}) == 1);
  CHECK(learned_in_background<DQN>(
            choice, {.train_freq = 8, .hidden = small, .memory = Cell::gru, .memory_size = 8}) ==
        1);
  CHECK(learned_in_background<SAC>(range, {.batch_size = 32, .train_freq = 4, .hidden = small}) >
        0.85);
  CHECK(learned_in_background<TD3>(
            range, {.learning_starts = 500, .batch_size = 32, .train_freq = 4, .hidden = small}) >
        0.85);
}

TEST_CASE(
    "a rollout in the background has the ratio of the learner's policy to the one that acted") {
  auto envs = vectorize<Counter>(1, {}, 1000);
  PPO ppo(envs.spec(), {.n_steps = 100, .hidden = Widths{4}});
  NamedTensors weights = ppo.policy().parameters();
  weights["actor.policy.weight"].vector() = 0;
  set_parameters(ppo, weights);
  weights["actor.policy.bias"].vector() = vector({std::log(3.0F), 0});

  Background background(ppo);
  {
    const Stall stall(background);
    background.post([&](Learner& learner) { set_parameters(learner, weights); });
    step_in(background, envs, 20);
  }
  background.wait();
  const NamedTensors state = saved_run(ppo, nullptr).tensors;
  const std::string rollout = "learner/state/rollouts/groups/0/";
  for (Index slot = 0; slot < 20; ++slot) {
    const double likelihood = state.at(rollout + "actions").number(slot, 0) == 0 ? 0.75 : 0.25;
    CHECK_THAT(state.at(rollout + "ratios").number(slot, 0), near(likelihood / 0.5));
    CHECK_THAT(state.at(rollout + "log_probs").number(slot, 0), near(std::log(likelihood)));
  }
}

TEST_CASE("V-trace weighs an advantage, and all that it passes back, by a ratio of at most 1") {
  Vector advantages(3);
  generalized_advantages(vector({1, 2, 4}), vector({0, 0, 0}), std::array{1, 2, link::terminal},
                         0.5F, 1, advantages, std::array{3.0F, 0.5F, 0.25F});
  CHECK(advantages.isApprox(vector({1 + 0.5F * 1.25F, 0.5F * (2 + 0.5F * 1), 1})));
}

TEST_CASE("steps past the most lag are dropped and counted, and no transition spans the gap") {
  auto envs = vectorize<Counter>(2, {}, 900);
  DQN dqn(envs.spec(), {.learning_starts = 0, .batch_size = 2, .hidden = Widths{4}});
  int warnings = 0;
  dqn.set_warning_handler([&](const std::string& text) {
    warnings += text.find("max_lag") != std::string::npos ? 1 : 0;
  });
  Background background(dqn, {.max_lag = 10});
  for (int round = 1; round <= 3; ++round) {
    {
      const Stall stall(background);
      step_in(background, envs, 25);
      const NamedNumbers report = background.report();
      CHECK(report["lag"] == 10);
      CHECK(report["dropped_steps"] == 30 * round);
    }
    background.wait();
  }
  const NamedNumbers report = background.report();
  CHECK(report["steps"] == 60);
  CHECK(warnings == 1);
  CHECK(report["hurried_steps"] == 30);
  CHECK(report["updates"] == 15);

  const TransitionStore& store = dqn.transitions();
  REQUIRE(store.size() == 60);
  Observations seen(envs.spec().agents[0].observation, 2, 0);
  for (int slot = 0; slot < store.size(); ++slot) {
    store.read(slot, {seen, 0});
    store.read_next(slot, {seen, 1});
    CHECK(seen.arrays[0].number(1, 0) == seen.arrays[0].number(0, 0) + 1);
  }
}

TEST_CASE("an error on the learner's thread reaches the caller once, and training goes on") {
  auto envs = vectorize<tasks::CartPole>(1);
  PPO ppo(envs.spec(), {.n_steps = 8, .hidden = Widths{4}});
  ppo.set_reward_bonus([calls = 0](const BonusRows& /*rows*/, auto&&...) mutable {
    if (++calls == 3) throw std::domain_error("the bonus has failed");
  });
  Background background(ppo);
  {
    const Stall stall(background);
    step_in(background, envs, 5);
  }
  CHECK_THROWS_AS(background.wait(), std::domain_error);
  step_in(background, envs, 20);
  background.wait();
  CHECK(ppo.updates() > 0);
  CHECK(background.report().find("dropped_steps") == 1);
  CHECK(background.report().find("steps") == ppo.steps());

  background.post([](Learner&) { fail("the task has failed"); });
  CHECK_THROWS_WITH(step_in(background, envs, INT_MAX), "the task has failed");
}

TEST_CASE("a checkpoint that is taken in the background holds the steps before it") {
  const Folder folder;
  auto envs = vectorize<tasks::Pendulum>(2);
  PPO ppo(envs.spec(), {.n_steps = 16, .hidden = Widths{4}});
  {
    Background background(ppo);
    step_in(background, envs, 40);
    background.checkpoint(folder / "run");
    step_in(background, envs, 40);
    background.save(folder / "policy");
  }
  CHECK(ppo.steps() == 160);
  CHECK(load_policy(folder / "policy")->as_neural()->parameters() == ppo.policy().parameters());
  auto resumed = load<PPO>(folder / "run", envs);
  CHECK(resumed.steps() == 80);
  CHECK(train(resumed, envs, {.steps = 64}).find("updates") == 4);
}

TEST_CASE("the background refuses what it cannot do, and calls out of order") {
  auto games = vectorize<TicTacToe>(1);
  PPO pooled(games.spec(), {.pool_size = 2});
  CHECK_THROWS_WITH(Background(pooled), has("pool_size"));

  PPO ppo(games.spec());
  Background background(ppo);
  CHECK_THROWS_WITH(background.observe(games.batch()), has("act, step and then observe"));
  step_in(background, games, 3);
  background.act(games.batch());
  CHECK_THROWS_WITH(background.act(games.batch()), has("act was called twice"));
  CHECK_THROWS_WITH(background.observe(games.batch()), has("step first"));
  auto others = vectorize<TicTacToe>(2);
  CHECK_THROWS_WITH(background.act(others.batch()), has("made for 1 environments"));
}

TEST_CASE("the copies that act follow selective sharing's groups") {
  auto envs = vectorize<tasks::Spread>(2, {}, tasks::Spread::Options{.sizes = {2, 2}});
  A2C a2c(envs.spec(), from_json<A2COptions>({{"hidden", {4}},
                                              {"central_critic", true},
                                              {"sharing", "selective"},
                                              {"sharing_warmup", 100},
                                              {"sharing_k", 2},
                                              {"sharing_epochs", 2}}));
  Background background(a2c);
  for (int i = 0; i < 4; ++i) {
    step_in(background, envs, 40);
    background.wait();
  }
  CHECK(a2c.policy().n_groups() == 2);
  CHECK(a2c.steps() == 320);
}

}  // namespace canter::test
