#include <catch2/catch_template_test_macros.hpp>

#include "support.hpp"

namespace canter::test {
namespace {

/// A combination lock: a wrong digit starts it again.
class Lock final : public Env {
 public:
  explicit Lock(int length, double prize = 1)
      : Env({.observation = Space::discrete(length + 1),
             .action = Space::discrete(4),
             .max_steps = 3 * length}),
        length_(length),
        prize_(prize) {}

  void reset() override { right_ = 0; }
  Outcome step(Action action) override {
    right_ = action.choice() == Rng(right_).below(4) ? right_ + 1 : 0;
    return {.reward = right_ == length_ ? prize_ : 0, .terminated = right_ == length_};
  }
  void observe(ObservationWriter out) const override { out.set({right_}); }
  bool persist(const Archive& archive) override {
    archive("right", right_);
    return true;
  }

 private:
  int length_;
  double prize_;
  int right_ = 0;
};

}  // namespace

TEMPLATE_TEST_CASE("a curious learner conforms, and so resumes exactly", "", A2C, PPO, DQN, SAC,
                   TD3) {
  CheckLearnerOptions options{.steps = 600};
  if (std::same_as<TestType, TD3>) options.action = Space::box(-1, 1, {2});
  const auto make = [](const EnvSpec& spec, std::uint64_t seed) {
    Json given{{"curiosity", 0.5}, {"seed", seed}, {"hidden", {8}}, {"n_steps", 4}};
    if constexpr (requires(TestType learner) { learner.transitions(); })
      given.update({{"learning_starts", 50}, {"batch_size", 16}});
    return std::make_unique<TestType>(spec, from_json<typename TestType::Options>(given));
  };
  CHECK_NOTHROW(check_learner(make, options));
}

TEST_CASE("the bonus is in units of the rewards, and in no return") {
  const auto report = [](double prize) {
    auto envs = vectorize<Lock>(8, {}, 2, prize);
    A2C a2c(envs.spec(), {.ent_coef = 0, .curiosity = 0.5});
    const NamedNumbers last = train(a2c, envs, {.steps = 20'000});
    return std::pair(*last.find("curiosity") / prize, *last.find("return") / prize);
  };
  const auto [small_bonus, small_return] = report(0x1p-20);
  const auto [large_bonus, large_return] = report(0x1p20);
  CHECK(small_bonus > 0);
  CHECK(small_bonus < 0.1);
  CHECK_THAT(large_bonus / small_bonus, near(1, 0.05));
  CHECK(small_return == 1);
  CHECK(large_return == 1);
}

TEST_CASE("bonuses are reported where a step is followed by several updates") {
  auto envs = vectorize<Lock>(8, {}, 4);
  DQN dqn(envs.spec(), {.learning_starts = 0, .train_freq = 1, .curiosity = 0.5});
  dqn.set_reward_bonus(
      [](const BonusRows& /*rows*/, std::span<double> bonuses) { std::ranges::fill(bonuses, 3); });
  train(dqn, envs, {.steps = 400});
  CHECK(dqn.metrics().find("reward_bonus") == 3);
  CHECK(dqn.metrics().find("curiosity") > 0);

  dqn.set_options({{"curiosity", nullptr}});
  train(dqn, envs, {.steps = 8});
  CHECK(!dqn.metrics().find("curiosity"));
}

TEST_CASE("equal rewards turn curiosity on, and a checkpoint keeps it on") {
  auto envs = vectorize<Lock>(8, {}, 30);
  A2C a2c(envs.spec(), {.hidden = {8}, .curiosity_after = 800});
  CHECK(!train(a2c, envs, {.steps = 760}).find("curiosity"));
  CHECK(train(a2c, envs, {.steps = 240}).find("curiosity") > 0);

  const Folder folder;
  checkpoint(folder / "run", a2c, envs);
  auto other_envs = vectorize<Lock>(8, {}, 30);
  A2C loaded = load<A2C>(folder / "run", other_envs);
  CHECK(train(loaded, other_envs, {.steps = 400}).find("curiosity") ==
        train(a2c, envs, {.steps = 400}).find("curiosity"));

  a2c.set_options({{"curiosity_after", 0}});
  CHECK(!train(a2c, envs, {.steps = 80}).find("curiosity"));
}

TEST_CASE("rewards that tell actions apart leave curiosity off") {
  const auto is_curious = [](EnvPool envs) {
    A2C a2c(envs.spec(), {.hidden = {8}, .curiosity_after = 800});
    return train(a2c, envs, {.steps = 2000}).find("curiosity").has_value();
  };
  CHECK(!is_curious(vectorize<Lock>(8, {}, 2)));
  CHECK(!is_curious(vectorize<tasks::CartPole>(8)));  // each is 1, but episodes differ in length
  CHECK(!is_curious(vectorize<Counter>(8)));
}

}  // namespace canter::test
