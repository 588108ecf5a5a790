#include <catch2/catch_template_test_macros.hpp>

#include "../examples/awr.hpp"
#include "support.hpp"

namespace canter::test {

using awr::AWR;

TEST_CASE("options change in the middle of a run as they do in a checkpoint") {
  const Folder folder;
  auto envs = vectorize<tasks::CartPole>(2);
  DQN dqn(envs.spec(), {.learning_starts = 0, .batch_size = 8, .hidden = {8}});
  train(dqn, envs, {.steps = 100});
  checkpoint(folder / "run", dqn, envs);

  const Json changes{{"learning_rate", 1e-2},
                     {"tau", 0.5},
                     {"gamma", 0.5},
                     {"prioritized", true},
                     {"optimizer_eps", 1e-3}};
  dqn.set_options(changes);
  CHECK(dqn.options().target_update_interval == 2);
  auto other_envs = vectorize<tasks::CartPole>(2);
  DQN loaded = load<DQN>(folder / "run", other_envs, {.changes = changes});
  CHECK(train(dqn, envs, {.steps = 100})["learning_rate"] == 1e-2F);
  train(loaded, other_envs, {.steps = 100});
  CHECK(dqn.policy().parameters() == loaded.policy().parameters());

  CHECK_THROWS_WITH(dqn.set_options({{"gamma", 0.1}, {"hidden", {4}}}),
                    has("'hidden' is settled by this policy"));
  CHECK_THROWS_WITH(dqn.set_options({{"buffer_size", 10}}), has("settled by this run"));
  CHECK_THROWS_WITH(dqn.set_options({{"threads", 2}}), has("'threads' can change only"));
  CHECK_THROWS_WITH(dqn.set_options({{"gama", 0.1}}), has("gamma"));
  CHECK(dqn.options().gamma == 0.5F);

  std::string warned;
  dqn.set_warning_handler([&](const std::string& message) { warned = message; });
  dqn.set_options({{"burn_in", 3}});
  CHECK(warned == "option 'burn_in' has no effect without memory over steps");
}

TEMPLATE_TEST_CASE("a reward bonus is trained on, and is in no return", "", PPO, DQN) {
  auto envs = vectorize<Counter>(4, {}, 2, GENERATE(true, false));
  TestType learner(envs.spec(), {.learning_rate = 1e-2, .n_steps = 16, .hidden = {8}});
  learner.set_reward_bonus([](const BonusRows& rows, std::span<double> bonuses) {
    for (Index i = 0; i < std::ssize(bonuses); ++i) {
      REQUIRE(rows.next_observations.arrays[0].number(i, 0) ==
              rows.observations.arrays[0].number(i, 0) + 1);
      bonuses[i] = 3 * rows.actions.number(i, 0);
    }
  });
  const NamedNumbers report = train(learner, envs, {.steps = 2000});
  CHECK(report["return"] == 2);
  for (const Trajectory& episode :
       record(learner.policy(), envs, {.episodes = 1, .deterministic = true}))
    CHECK(episode.actions == Tensor::of<int>(std::array{1, 1}, {2, 1}));

  learner.set_reward_bonus(
      [](const BonusRows& /*rows*/, std::span<double> bonuses) { bonuses[1] = NAN; });
  CHECK_THROWS_WITH(train(learner, envs, {.steps = 4}),
                    has("the reward bonus is NaN (environment 1"));
}

TEST_CASE("a run with an extra loss and a bonus resumes exactly, in the middle of a game") {
  const auto equip = [](PPO& ppo) {
    ppo.set_reward_bonus([](const BonusRows& rows, std::span<double> bonuses) {
      for (Index i = 0; double& bonus : bonuses)
        bonus = rows.observations.arrays[0].matrix().row(i++).sum();
    });
    ppo.set_extra_loss([](LossRows& rows) {
      rows.value_gradients = rows.observations.arrays[0].matrix().col(0);
      return (rows.value_gradients * rows.values).sum();
    });
  };
  const Folder folder;
  auto envs = vectorize<TicTacToe>(3);
  PPO straight(envs.spec(), {.n_steps = 16, .hidden = {8}});
  equip(straight);
  train(straight, envs, {.steps = 70});
  checkpoint(folder / "run", straight, envs);
  CHECK(train(straight, envs, {.steps = 70}).find("extra_loss"));

  PPO later = load<PPO>(folder / "run", envs);
  equip(later);
  train(later, envs, {.steps = 70});
  CHECK(later.policy().parameters() == straight.policy().parameters());
}

namespace {

/// A2C's two losses, each with a unit of its own.
class SplitA2C final : public Driver<A2COptions, ActorCritic, Rollouts> {
 public:
  SplitA2C(const EnvSpec& spec, const A2COptions& options, const std::string& second = "critic")
      : Driver("SplitA2C", spec, options, native_factory()),
        critic_(trainable<ActorCriticRows>({.name = second, .roles = {"critic"}})) {}

 private:
  void update() override {
    actor_.backward(source().whole(), [](ActorCriticRows& rows) {
      return policy_gradient_loss(rows.log_probs(), rows.advantages(), rows.weight(),
                                  rows.log_prob_gradients());
    });
    actor_.step();
    critic_.backward(source().whole(), [](ActorCriticRows& rows) {
      return squared_error_loss(rows.values(), rows.returns(), rows.weight(),
                                rows.value_gradients());
    });
    critic_.step();
  }

  Trainable<ActorCriticRows> actor_ =
      trainable<ActorCriticRows>({.name = "actor", .roles = {"actor"}});
  Trainable<ActorCriticRows> critic_;
};

}  // namespace

TEST_CASE("an algorithm may train its networks in units of their own") {
  const A2COptions options{.n_steps = 8, .vf_coef = 1, .max_grad_norm = std::nullopt};
  A2COptions plain = presets::a2c_plain();  // a learner of one's own takes none of A2C's rules
  plain.n_steps = 8;
  plain.vf_coef = 1;
  plain.max_grad_norm = std::nullopt;
  auto envs = vectorize<tasks::CartPole>(2);
  auto others = vectorize<tasks::CartPole>(2);
  A2C whole(envs.spec(), plain);
  SplitA2C split(envs.spec(), options);
  train(whole, envs, {.steps = 64});
  train(split, others, {.steps = 64});
  const NamedTensors expected = whole.policy().parameters();
  for (const auto& [name, values] : split.policy().parameters())
    CHECK((values.vector() - expected.at(name).vector()).abs().maxCoeff() < 1e-4F);
  CHECK_THROWS_WITH(SplitA2C(envs.spec(), options, "actor"), has("have the name 'actor'"));
}

TEST_CASE("the example learner conforms, learns among masked agents, and loads") {
  check_learner([](const EnvSpec& spec, std::uint32_t seed) {
    return std::make_unique<AWR>(spec, AWR::Options{.n_steps = 16, .seed = seed});
  });

  auto envs = vectorize<TicTacToe>(8);
  AWR awr(envs.spec(), {.learning_rate = 3e-3, .n_steps = 64, .ent_coef = 0});
  train(awr, envs, {.steps = 20'000});
  const Folder folder;
  checkpoint(folder / "run", awr, envs);
  AWR loaded = load<AWR>(folder / "run", envs);
  RandomPolicy random;
  CHECK(match(loaded.policy(), random, envs, {.episodes = 200}).points() > 120);  // chance is 100
}

TEST_CASE("a run can be interrupted however many updates its file says are due") {
  auto envs = vectorize<tasks::CartPole>(2);
  A2C a2c(envs.spec());
  SavedFile file = saved_run(a2c, &envs);
  file.tensors.at("learner/state/updates_due").values<std::int64_t>()[0] = 1000;
  resume(file, a2c, &envs);
  a2c.set_heartbeat([] { fail<Error>("stop"); });
  CHECK_THROWS_WITH(a2c.catch_up(), "stop");
  CHECK(a2c.updates() < 2);
}

}  // namespace canter::test
