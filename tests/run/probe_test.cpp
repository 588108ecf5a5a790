#include "support.hpp"

namespace canter::test {

TEST_CASE("a probe gives many rows what it gives each alone") {
  auto envs = vectorize<Cue>(8, {}, Space::discrete(3));
  PPO ppo(envs.spec(), {.learning_rate = 3e-3, .n_steps = 16});
  train(ppo, envs, {.steps = 2000});
  Probe probe(ppo.policy(), envs.spec());
  const auto cue = [](Index row, ObservationWriter out) { out.set({row % 3 - 1}); };

  const Tensor actions = probe.act_batch(700, cue);
  const Tensor chances = probe.probabilities(700, cue);
  for (const Index row : {0, 1, 2, 255, 256, 699}) {
    CHECK(actions.values<int>()[row] == row % 3);
    CHECK(probe.act([&](ObservationWriter out) { cue(row, out); }).choice() == row % 3);
    CHECK(chances.row<float>(row)[row % 3] > 0.5);
  }
  const auto masked = [](ObservationWriter out) {
    out.set({0});
    out.set_mask({false, false, true});
  };
  CHECK(probe.act(masked).choice() == 2);
  CHECK_THROWS_WITH(probe.act(masked, {.agent = 1}), has("none has the number 1"));
}

TEST_CASE("parameters are set whole or not at all") {
  auto envs = vectorize<Counter>(1);
  A2C a2c(envs.spec());
  const NamedTensors own = a2c.policy().parameters();
  const NamedTensors other = A2C(envs.spec(), {.seed = 1}).policy().parameters();
  NamedTensors fewer = other;
  fewer.erase(std::prev(fewer.end()));
  CHECK_THROWS_WITH(set_parameters(a2c, fewer), has("is missing"));
  CHECK((a2c.policy().parameters() == own));
  set_parameters(a2c, other);
  CHECK((a2c.policy().parameters() == other));
}

TEST_CASE("what a callback logs is in the report") {
  auto envs = vectorize<Counter>(1);
  A2C a2c(envs.spec());
  const NamedNumbers report = train(
      a2c, envs, {.steps = 6}, Every(3, [](Run& run) { run.log("level", run.steps() / 3.0); }));
  CHECK(report["level"] == 2);
  CHECK_THROWS_WITH(train(a2c, envs, {.steps = 1}, Every(1, [](Run& run) { run.log("steps", 0); })),
                    has("has its own 'steps'"));
}

}  // namespace canter::test
