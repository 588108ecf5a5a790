#include "support.hpp"

namespace canter::test {
namespace {

EnvSpec counters(int places) {
  return {.agents = {{.name = "agent",
                      .observation = Space::box(0, 1e6, {2}),
                      .action = Space::discrete(2)}},
          .n_envs = places};
}

/// Tells a crowd what a batch holds, with each row for an id, and asks for the actions.
void relay(const Batch& batch, Crowd& crowd, Actions& actions) {
  for (int row = 0; row < batch.rows(); ++row) {
    if (batch.stepped(batch.layout()[row].env)) crowd.reward(row, batch.exact_reward(row));
    if (batch.truncated(row)) {
      crowd.observe(
          row, [&](ObservationWriter out) { out.copy(batch.observation(row, Moment::final)); });
      crowd.truncate(row);
    }
    if (batch.terminated(row)) crowd.terminate(row);
    if (batch.must_act(row))
      crowd.observe(row, [&](ObservationWriter out) { out.copy(batch.observation(row)); });
  }
  for (int row = 0; row < batch.rows(); ++row) {
    if (batch.must_act(row)) actions.copy(row, crowd.act(row));
  }
}

template <class L, class E>
void check_trains_as_train_does(const typename L::Options& options) {
  auto envs = vectorize<E>(3);
  auto same = vectorize<E>(3);
  L direct(envs.spec(), options);
  L relayed(envs.spec(), options);
  Crowd crowd(relayed);
  for (int row = 0; row < envs.spec().rows(); ++row)
    crowd.join(row, row % envs.spec().n_agents(), row / envs.spec().n_agents());
  Actions actions(envs.spec());
  relay(same.batch(), crowd, actions);
  for (int step = 0; step < 250; ++step) {
    direct.observe(envs.step(direct.act(envs.batch())));
    relay(same.step(actions), crowd, actions);
  }
  REQUIRE(direct.updates() > 0);
  CHECK(relayed.steps() == direct.steps());
  CHECK(relayed.policy().parameters() == direct.policy().parameters());
}

}  // namespace

TEST_CASE("a crowd that keeps in step trains as a batch does, bit for bit") {
  const Widths small{8};
  check_trains_as_train_does<PPO, tasks::Pendulum>(
      {.n_steps = 60, .hidden = small, .memory = Cell::gru, .memory_size = 4});
  check_trains_as_train_does<SAC, tasks::CartPole>(
      {.learning_starts = 600, .batch_size = 8, .hidden = small});
  check_trains_as_train_does<PPO, TicTacToe>(from_json<PPOOptions>(
      {{"n_steps", 30}, {"hidden", {8}}, {"pool_size", 2}, {"pool_interval", 200}}));
}

TEST_CASE("whoever comes, goes or waits, each transition is one agent's, with its own rewards") {
  const auto mode = GENERATE(CrowdMode::learn, CrowdMode::background);
  DQN dqn(counters(4), {.learning_starts = 1'000'000, .hidden = Widths{4}});
  Crowd crowd(dqn, {.mode = mode});
  struct Life {
    int decisions = 0;
    bool is_waiting = false;
  };
  std::map<int, Life> lives;  // each observes its id and its count of decisions, and earns its id
  Rng rng(GENERATE(1, 2, 3));
  int ids = 0;
  int endings = 0;
  for (int event = 0; event < 1500; ++event) {
    if (lives.size() < 4) lives[++ids] = {};
    auto& [id, life] = *std::next(lives.begin(), rng.below(static_cast<int>(lives.size())));
    const int chance = rng.below(12);
    if (life.is_waiting) {
      crowd.act(id);
      crowd.reward(id, 0.25 * id);
      crowd.reward(id, 0.75 * id);
      life = {.decisions = life.decisions + 1};
    } else if (chance > 2 || life.decisions == 0) {
      crowd.observe(id, {id, life.decisions});
      life.is_waiting = true;
    } else {
      if (chance == 0) crowd.observe(id, {id, life.decisions});
      if (chance == 0) crowd.truncate(id);
      if (chance == 1) crowd.terminate(id);
      endings += chance < 2 ? 1 : 0;
      crowd.leave(id);
      lives.erase(int{id});
    }
  }
  crowd.wait();
  CHECK(crowd.report().find("episodes") == endings);

  const TransitionStore& store = dqn.transitions();
  CHECK(store.size() == dqn.steps());
  CHECK(store.size() > 400);
  Observations seen(crowd.spec().agents[0].observation, 2, 0);
  const Tensor& numbers = seen.arrays[0];
  for (int slot = 0; slot < store.size(); ++slot) {
    store.read(slot, {seen, 0});
    REQUIRE(store.window(slot, 1, 1).reward == numbers.number(0, 0));
    if (store.next(slot) == link::terminal) continue;
    store.read_next(slot, {seen, 1});
    REQUIRE(numbers.number(1, 0) == numbers.number(0, 0));
    REQUIRE(numbers.number(1, 1) == numbers.number(0, 1) + 1);
  }
}

TEST_CASE("a rollout has as many decisions, however few of the places are taken") {
  PPO ppo(counters(16), {.n_steps = 4, .hidden = Widths{4}});
  Crowd crowd(ppo);
  for (int step = 0; step <= 128; ++step) {
    CHECK(ppo.updates() == (step - 1) / 64);
    crowd.observe(7, {step, 0});
    crowd.act(7);
  }
  CHECK(ppo.updates() == 2);

  crowd.set_options({.mode = CrowdMode::play});
  crowd.observe(7, {1, 2});
  const int likeliest = Probe(ppo.policy(), crowd.spec())
                            .act([](ObservationWriter out) { out.set({1, 2}); })
                            .choice();
  CHECK(crowd.act(7).choice() == likeliest);
  CHECK(ppo.steps() == 128);
}

TEST_CASE("whole episodes are each agent's own, where lives overlap") {
  EnvSpec spec = counters(1);
  spec.agents.push_back(
      {.name = "other", .observation = Space::discrete(2), .action = Space::discrete(2)});
  A2C a2c(spec, from_json<A2COptions>({{"n_episodes", 5}}));
  Crowd crowd(a2c);
  crowd.join(0, 0);
  crowd.join(1, 1);
  crowd.observe(1, {0});
  for (int life = 0; life < 11; ++life) {
    crowd.observe(0, {0, 0});
    crowd.act(0);
    crowd.terminate(0);
  }
  CHECK(a2c.updates() == 2);
}

TEST_CASE("two crowds that take turns with one learner are warned of") {
  A2C a2c(counters(1));
  std::string warning;
  a2c.set_warning_handler([&](const std::string& text) { warning = text; });
  std::array crowds{Crowd(a2c), Crowd(a2c)};
  for (int pass = 0; pass < 30; ++pass) {
    crowds[pass % 2].observe(0, {0, 0});
    crowds[pass % 2].act(0);
  }
  CHECK_THAT(warning, has("give all the agents one crowd"));
}

TEST_CASE("a crowd names each mistake, and goes on") {
  EnvSpec spec = counters(2);
  spec.masked = true;
  A2C a2c(spec);
  Crowd crowd(a2c);
  CHECK_THROWS_WITH(crowd.act(1), has("there is no id 1"));
  CHECK_THROWS_WITH(crowd.observe(1, {1, 2, 3}), has("has 2 numbers"));
  CHECK_THROWS_AS(crowd.observe(1, {1, NAN}), NumericError);
  CHECK(!crowd.has(1));
  crowd.join(1);
  CHECK_THROWS_WITH(crowd.act(1), has("observe it first"));
  CHECK_THROWS_WITH(crowd.truncate(1), has("last observation"));
  CHECK_THROWS_AS(crowd.reward(1, NAN), NumericError);

  crowd.observe(1, {1, 2});
  crowd.observe(2, [](ObservationWriter out) { out.set_mask({false, false}); });
  CHECK_THROWS_WITH(crowd.observe(3, {1, 2}), has("all 2 places"));
  CHECK_THROWS_WITH(crowd.act(1), has("the mask of id 2"));
  crowd.observe(2, [](ObservationWriter out) { out.set_mask({false, true}); });
  crowd.act(1);
  CHECK_THROWS_WITH(crowd.observe(2, {1, 2}), has("its action has not been taken"));
  CHECK_THROWS_WITH(crowd.reward(2, 1), has("reward it before the first act"));
  CHECK_THROWS_WITH(crowd.terminate(2), has("end its episode before"));
  CHECK(crowd.act(2).choice() == 1);
  crowd.terminate(2);
  CHECK_THROWS_WITH(crowd.reward(2, 1), has("has ended"));
  CHECK_THROWS_WITH(crowd.set_options({.max_lag = 5}), has("for the background"));
}

}  // namespace canter::test
