#include <catch2/catch_template_test_macros.hpp>

#include "support.hpp"

namespace canter::test {
namespace {

/// Sees a timestamp, 20 early or late, and should answer with the matching end of a narrow range.
class Clock final : public Env {
 public:
  Clock()
      : Env({.observation = Space::box(-unbounded, unbounded, {1}, DType::float64),
             .action = Space::precise_box({1e9}, {1e9 + 1}, {1}),
             .max_steps = 10}) {}

  void reset() override { is_late_ = rng().below(2); }
  Outcome step(Action action) override {
    const double miss = std::abs(action[0] - 1e9 - (is_late_ == 1 ? 0.75 : 0.25));
    reset();
    return {.reward = 1e6 - 1e-3 * miss};
  }
  void observe(ObservationWriter out) const override { out.set({1.7e9 + 40 * is_late_}); }

 private:
  int is_late_ = 0;
};

RewardScale scale_after(RewardNormalizer& rewards, int length, Ending ending, double mean) {
  for (int step = 0; step < 3000; ++step) {
    const Earning earned{.row = 0,
                         .reward = mean + (step % 2 == 0 ? 1 : -1),
                         .ending = step % length == length - 1 ? ending : Ending::acts_again};
    rewards.track({&earned, 1}, {});
  }
  return rewards.scale();
}

}  // namespace

TEST_CASE("a C++ environment in float64 learns as it comes") {
  auto envs = vectorize<Clock>(8);
  check_env(envs[0]);
  PPO ppo(envs.spec());
  train(ppo, envs, {.steps = 30'000});
  CHECK_THAT(evaluate(ppo.policy(), envs).mean, near(1e7, 3e-4));
}

TEST_CASE("rewards have a baseline only while the agent has no say in an episode's length") {
  RewardNormalizer truncated(1, {0.9F});
  const RewardScale scale = scale_after(truncated, 10, Ending::truncated, 1e9);
  CHECK_THAT(scale.baseline, near(1e9, 1e-3));
  CHECK_THAT(scale.baseline_value, near(1e10, 1e4));
  CHECK_THAT(scale.typical_reward, near(1, 1e-3));
  CHECK(scale.unit() < 1);

  RewardNormalizer fixed(1, {0.9F});
  CHECK_THAT(scale_after(fixed, 10, Ending::terminated, 1e9).baseline, near(1e9, 1e-3));
  CHECK(scale_after(fixed, 6, Ending::terminated, 1e9).baseline == 0);

  RewardNormalizer near_zero(1, {0.9F});  // whose values would lose more than it gains
  CHECK(scale_after(near_zero, 10, Ending::terminated, 2).baseline == 0);
}

TEST_CASE("a great reward is clipped until it has recurred") {
  RewardNormalizer rewards(1, {0.9F});
  const double unit = scale_after(rewards, 7, Ending::terminated, 0).unit();
  const Earning prize{.row = 0, .reward = 1e4, .ending = Ending::terminated};
  for (int time = 0; time < 3; ++time) {
    rewards.track({&prize, 1}, {});
    CHECK(rewards.filter(rewards.scale(), 1)(1e4) == 201);
    CHECK_THAT(rewards.scale().unit(), near(unit, 0.01));
  }
  rewards.track({&prize, 1}, {});
  CHECK(rewards.filter(rewards.scale(), 1)(1e4) == 1e4);
}

TEST_CASE("warnings go to the learner's handler") {
  auto envs = vectorize<Counter>(2, {}, 3, false);
  PPO ppo(envs.spec(), {.n_steps = 8000});
  std::vector<std::string> said;
  ppo.set_warning_handler([&](const std::string& warning) { said.push_back(warning); });
  train(ppo, envs, {.steps = 10'000});
  train(ppo, envs, {.steps = 1'000});
  REQUIRE(said.size() == 2);
  CHECK_THAT(said[0], has("every reward in 10000 steps has been 1"));
  CHECK_THAT(said[1], has("n_steps of each environment, 16000 in all"));
}

TEMPLATE_TEST_CASE("a minibatch that is interrupted half-way is taken again, with the same bits",
                   "", PPO, DQN) {
  struct Interrupt {};
  typename TestType::Options options{.batch_size = 14'000, .hidden = {512, 512}};
  if constexpr (std::is_same_v<TestType, PPO>) {
    options.n_steps = 7'000;
    options.n_epochs = 1;
  } else {
    options.buffer_size = options.train_freq.emplace(14'000);
  }
  const auto trained = [&](int interrupted_beat) {
    auto envs = vectorize<tasks::CartPole>(2);
    TestType learner(envs.spec(), options);
    int beats = 0;
    learner.set_heartbeat([&] {
      if (++beats == interrupted_beat) throw Interrupt();
    });
    try {
      train(learner, envs, {.steps = 14'000});
    } catch (const Interrupt&) {
      CHECK(learner.updates() == 0);
      const SavedFile file = saved_run(learner, &envs);
      resume(file, learner, &envs);
      learner.catch_up();
    }
    CHECK(learner.updates() == 1);
    return std::pair(beats, learner.policy().parameters());
  };
  const auto [beats, straight] = trained(0);
  CHECK(beats >= 2);
  for (const int beat : {1, beats}) CHECK(trained(beat).second == straight);
}

}  // namespace canter::test
