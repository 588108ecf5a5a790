#include <set>

#include "support.hpp"

namespace canter::test {
namespace {

std::vector<float> numbers(Observation seen) {
  return {seen.as<float>().begin(), seen.as<float>().end()};
}
using Floats = std::vector<float>;

/// Lights one more pixel of a row of four at each step, and only that one.
class Flicker final : public Env {
 public:
  Flicker()
      : Env({.observation = Space::box(0, 255, {1, 4}, DType::uint8),
             .action = Space::discrete(1)}) {}
  void reset() override { time_ = 0; }
  Outcome step(Action /*action*/) override { return {.terminated = ++time_ == 4}; }
  void observe(ObservationWriter out) const override {
    for (int i = 0; i < 4; ++i) out.as<std::uint8_t>()[i] = i == time_ ? 9 : 0;
  }

 private:
  int time_ = 0;
};

}  // namespace

TEST_CASE("a stack starts from zeros, and never holds another episode's frame") {
  auto envs = vectorize_wrapped<Counter>(1, {.frame_stack = 3}, {}, 4, GENERATE(false, true));
  const Actions actions(envs.spec());
  envs.batch();
  for (int episode = 0; episode < 2; ++episode) {
    CHECK(numbers(envs.batch().observation(0)) == Floats{0, 0, 0});
    CHECK(numbers(envs.step(actions).observation(0)) == Floats{0, 0, 1});
    CHECK(numbers(envs.step(actions).observation(0)) == Floats{0, 1, 2});
    CHECK(numbers(envs.step(actions).observation(0)) == Floats{1, 2, 3});
    CHECK(numbers(envs.step(actions).observation(0, Moment::final)) == Floats{2, 3, 4});
  }
}

TEST_CASE("a no-op start fills the stack, earns nothing, and uses up the inner time limit") {
  auto envs = vectorize_wrapped<Counter>(1, {.frame_stack = 2, .noop_start = 5}, {}, 8, false);
  CHECK(numbers(envs.batch().observation(0)) == Floats{4, 5});
  RandomPolicy random;
  const Evaluation result = evaluate(random, envs, {.episodes = 3});
  CHECK(result.mean == 3);
  CHECK(result.mean_length == 3);

  auto doomed = vectorize_wrapped<Counter>(1, {.noop_start = 5});
  CHECK_THROWS_WITH(doomed.batch(), has("ended during their no-op start"));
  CHECK_THROWS_WITH(wrap(std::make_shared<Counter>(), {.noop_start = 1, .noop_action = 2}),
                    has("option 'noop_action'"));
}

TEST_CASE("frame skip sums rewards, and stops at an ending or at the time limit") {
  const bool terminates = GENERATE(false, true);
  auto envs = vectorize_wrapped<Counter>(1, {.frame_skip = 3}, {}, 7, terminates);
  const Actions actions(envs.spec());
  envs.batch();
  CHECK(envs.step(actions).reward(0) == 3);
  CHECK(numbers(envs.step(actions).observation(0)) == Floats{6});
  const Batch& last = envs.step(actions);
  CHECK(last.reward(0) == 1);
  CHECK(last.terminated(0) == terminates);
  CHECK(last.truncated(0) == !terminates);
}

TEST_CASE("a random frame skip takes every count in its range, and no other") {
  auto envs = vectorize_wrapped<Counter>(1, {.frame_skip = {3, 5}}, {}, 1000);
  envs.batch();
  std::set<float> counts;
  for (int step = 0; step < 100; ++step) counts.insert(envs.step(Actions(envs.spec())).reward(0));
  CHECK(counts == std::set<float>{3, 4, 5});
}

TEST_CASE("max_pool shows the last two frames") {
  auto envs = vectorize_wrapped<Flicker>(1, {.frame_skip = 3, .max_pool = true});
  envs.batch();
  CHECK(std::ranges::equal(envs.step(Actions(envs.spec())).observation(0).as<std::uint8_t>(),
                           std::array{0, 0, 9, 9}));
}

TEST_CASE("a background is the mean of the episode's own frames") {
  auto envs = vectorize_wrapped<Flicker>(1, {.subtract_background = true});
  const Actions actions(envs.spec());
  const auto pixels = [](Observation seen) {
    return std::vector<int>(seen.as<std::uint8_t>().begin(), seen.as<std::uint8_t>().end());
  };
  for (int episode = 0; episode < 2; ++episode) {
    CHECK(pixels(envs.batch().observation(0)) == std::vector{128, 128, 128, 128});
    CHECK(pixels(envs.step(actions).observation(0)) == std::vector{124, 133, 128, 128});
    CHECK(pixels(envs.step(actions).observation(0)) == std::vector{125, 125, 134, 128});
    CHECK(pixels(envs.step(actions).observation(0)) == std::vector{126, 126, 126, 135});
    CHECK(pixels(envs.step(actions).observation(0, Moment::final)) == std::vector(4, 126));
  }
  CHECK_THROWS_WITH(wrap(std::make_shared<Counter>(), {.subtract_background = true}),
                    has("subtract_background needs a uint8 image"));
}

TEST_CASE("rewards are scaled and then clipped, and the raw return is kept") {
  auto envs = vectorize_wrapped<Counter>(
      1, {.frame_skip = 2, .reward_scale = 0.25F, .reward_clip = 0.375F});
  RandomPolicy random;
  const Episode episode = evaluate(random, envs, {.episodes = 2}).episodes[1];
  CHECK(episode.total() == 0.375 + 0.25);
  CHECK(episode.info.find("raw_return") == 3);
}

TEST_CASE("a player's stack holds its own turns") {
  auto envs = vectorize_wrapped<TicTacToe>(1, {.frame_stack = 2});
  Actions actions(envs.spec());
  envs.batch();
  actions.set(0, 4);
  actions.set(1, 0);
  envs.step(actions);
  const Observation seen = envs.step(actions).observation(0);
  CHECK(seen.values().head(9).isZero());
  CHECK(seen.values().tail(9).isApprox(vector({-1, 0, 0, 0, 1, 0, 0, 0, 0})));
  CHECK(seen.mask()[4] == 0);
  CHECK_THROWS_WITH(wrap(std::make_shared<TicTacToe>(), {.frame_skip = 2}), has("take turns"));
}

TEST_CASE("wrapped environments keep the contract, saved state included") {
  CHECK_NOTHROW(check_env(*wrap(std::make_shared<tasks::Kart>(), {.frame_skip = {2, 4},
                                                                  .max_pool = true,
                                                                  .resize = {20, 30},
                                                                  .frame_stack = 3,
                                                                  .noop_start = {20, 40},
                                                                  .reward_clip = 1,
                                                                  .subtract_background = true}),
                          100));
  CHECK_NOTHROW(check_env(*wrap(std::make_shared<Lives>(std::vector<Lives::Life>{{0, 5}, {2, 7}}),
                                {.frame_skip = 3, .frame_stack = 2}),
                          100));
  CHECK_NOTHROW(
      check_env(*wrap(std::make_shared<Cue>(Space::discrete(3), true), {.frame_stack = 2}), 100));
  CHECK_THROWS_WITH(wrap(std::make_shared<Counter>(), {.grey = true}), has("need a uint8 image"));
  CHECK_THROWS_WITH(wrap(std::make_shared<Counter>(), {.resize = {3}}), has("[height, width]"));
}

TEST_CASE("an agent can observe its last action, which an episode starts without") {
  const Space action = Space::tuple({Space::box(2, 5, {1}), Space::discrete(3, -1)});
  auto envs = vectorize_wrapped<Counter>(1, {.last_action = true}, {}, 2, true, action);
  const auto seen = [&] {
    const Observation now = envs.batch().observation(0);
    const auto last = now["last_action"].as<float>();
    return std::pair(now["observation"].values()[0], std::vector(last.begin(), last.end()));
  };
  const auto first = std::pair(0.0F, std::vector<float>(4));
  Actions actions(envs.spec());
  actions.set(0, {3.5, 1.0});
  CHECK(seen() == first);
  envs.step(actions);
  CHECK(seen() == std::pair(1.0F, std::vector<float>{0, 0, 1, 3.5}));
  envs.step(actions);
  CHECK(seen() == first);
  check_env(*wrap(std::make_shared<Counter>(5, true, action), {.last_action = true}));
}

}  // namespace canter::test
