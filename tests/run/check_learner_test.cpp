#include "support.hpp"

namespace canter::test {

TEST_CASE("the built-in learners conform") {
  check_learner([](const EnvSpec& spec, std::int64_t seed) {
    return std::make_unique<A2C>(spec, A2COptions{.seed = seed});
  });
  check_learner([](const EnvSpec& spec, std::int64_t seed) {
    return std::make_unique<DQN>(spec, DQNOptions{.seed = seed});
  });
  const auto ppo = [](const EnvSpec& spec, std::int64_t seed) {
    return std::make_unique<PPO>(spec, PPOOptions{.n_steps = 32, .seed = seed});
  };
  for (const Space& action : {Space::multi_discrete({2, 3}), Space::box(-1, 1, {2})})
    check_learner(ppo, {.steps = 600, .action = action});
}

TEST_CASE("SAC and TD3 conform") {
  const auto sac = [](const EnvSpec& spec, std::int64_t seed) {
    return std::make_unique<SAC>(
        spec, SACOptions{.learning_starts = 50, .batch_size = 16, .hidden = {8}, .seed = seed});
  };
  const auto td3 = [](const EnvSpec& spec, std::int64_t seed) {
    return std::make_unique<TD3>(spec, TD3Options{.learning_starts = 50,
                                                  .batch_size = 16,
                                                  .n_steps = 3,
                                                  .prioritized = true,
                                                  .hidden = {8},
                                                  .n_quantiles = 5,
                                                  .seed = seed});
  };
  const Space box = Space::box(-1, 1, {2});
  for (const Space& action : {box, Space::discrete(3), Space::tuple({Space::discrete(3), box})})
    check_learner(sac, {.steps = 600, .action = action});
  check_learner(td3, {.steps = 600, .action = box});
}

TEST_CASE("a learner that does not conform is told which check it fails") {
  const auto unseeded = [](const EnvSpec& spec, std::uint64_t /*seed*/) {
    return std::make_unique<A2C>(spec);
  };
  CHECK_THROWS_WITH(check_learner(unseeded, {.steps = 200}), has("check of seeds"));
  CHECK_THROWS_WITH(check_learner(unseeded, {.steps = 16}), has("check of updates"));
}

}  // namespace canter::test
