#include "support.hpp"

namespace canter::test {
namespace {

using tasks::Kart;

struct Driver final : Policy {
  explicit Driver(std::function<int(Observation)> steering) : choose(std::move(steering)) {}
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) actions.set(row, choose(decisions.batch.observation(row)));
  }
  std::function<int(Observation)> choose;
};

/// Steers for the middle of the dark pixels in one row of the view.
int follow_the_road(Observation view) {
  const auto row = view.as<std::uint8_t>().subspan(Index{30} * Kart::width, Kart::width);
  double sum = 0;
  double count = 1e-9;
  for (int x = 0; x < Kart::width; ++x) {
    sum += row[x] < 65 ? x - 39.5 : 0;
    count += row[x] < 65 ? 1 : 0;
  }
  const int strength = std::min(4, static_cast<int>(std::abs(sum / count) / 3));
  return strength == 0 ? 1 : (sum < 0 ? 1 : 5) + strength;
}

}  // namespace

TEST_CASE("no constant action and no random policy finishes the kart's lap") {
  auto envs = vectorize_wrapped<Kart>(4, {.noop_start = Kart::countdown});
  const int action = GENERATE(range(-1, 10));
  Driver constant([&](Observation /*view*/) { return action; });
  RandomPolicy random;
  for (const Episode& episode :
       evaluate(action < 0 ? static_cast<Policy&>(random) : constant, envs).episodes) {
    CHECK(episode.info.find("progress") < 0.5);
  }
}

TEST_CASE("a driver who follows the road finishes, and earns what the rules say") {
  auto envs = vectorize_wrapped<Kart>(2, {.noop_start = Kart::countdown});
  Driver driver(follow_the_road);
  for (const Episode& episode : evaluate(driver, envs, {.episodes = 4}).episodes) {
    REQUIRE(episode.info.find("finished") == 1);
    CHECK_THAT(episode.total(),
               near(2 * 491 * *episode.info.find("progress") - 0.1 * episode.length + 5, 0.01));
  }
}

TEST_CASE("nothing moves during the countdown, and a kart that stays put is stuck") {
  auto envs = vectorize<Kart>(1);
  int steps = 0;
  Driver early([&](Observation /*view*/) { return ++steps <= Kart::countdown ? 1 : 0; });
  const Episode episode = evaluate(early, envs, {.episodes = 1}).episodes[0];
  CHECK(episode.info.find("progress") == 0);
  CHECK(episode.length == Kart::countdown + 51);
  CHECK(envs.render(0).shape() == Shape{240, 320, 3});
  CHECK_NOTHROW(check_env(envs[0], 300));
}

}  // namespace canter::test
