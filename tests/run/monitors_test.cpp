#include <fstream>

#include "support.hpp"

namespace canter::test {

TEST_CASE("the best policy is kept when a later one is worse") {
  const Folder folder;
  auto envs = vectorize<Cue>(8, {}, Space::discrete(3));
  auto trials = vectorize<Cue>(8, {}, Space::discrete(3));
  PPO ppo(envs.spec(), {.learning_rate = 3e-3, .n_steps = 16});
  KeepBest keeper(folder / "best", trials, 500);
  train(ppo, envs, {.steps = 2000}, keeper);
  copy_policy(PPO(envs.spec(), {.seed = 3}).policy(), ppo);
  train(ppo, envs, {.steps = 8}, keeper);
  CHECK(keeper.best() == 1);
  CHECK(keeper.latest() < 1);
  train(ppo, envs, {.steps = 8}, KeepBest(folder / "best", trials, 500));  // it finds the file
  CHECK(evaluate(*load_policy(folder / "best"), trials).mean == 1);
}

TEST_CASE("a video is filmed after every so many episodes") {
  auto envs = vectorize<tasks::Kart>(1, {.max_steps = 5});
  auto studio = vectorize<tasks::Kart>(1, {.max_steps = 3});
  A2C a2c(envs.spec(), {.hidden = {2}, .images = false});
  std::vector<std::int64_t> filmed_at;
  train(a2c, envs, {.steps = 35}, Videos(studio, 3, [&](const Run& run, const Tensor& frames) {
          CHECK(frames.shape() == Shape{3, 240, 320, 3});
          filmed_at.push_back(run.steps());
        }));
  CHECK(filmed_at == std::vector<std::int64_t>{15, 30});

  auto blind = vectorize<Counter>(1);
  RandomPolicy random;
  CHECK_THROWS_WITH(film(random, blind), has("draws no RGB pictures"));
}

TEST_CASE("each level of the log adds its lines") {
  const auto [level, count] =
      GENERATE(std::pair(LogLevel::episodes, 2), std::pair(LogLevel::updates, 3),
               std::pair(LogLevel::histograms, 5));
  const Folder folder;
  auto envs = vectorize<Counter>(1);
  A2C a2c(envs.spec());
  train(a2c, envs, {.steps = 6}, TextLog(level, folder / "log"));
  std::ifstream file(folder / "log");
  const std::string text(std::istreambuf_iterator<char>(file), {});
  CHECK(std::ranges::count(text, '\n') == count);
  CHECK(text.starts_with("step 3: episode, return 3, length 3\n"));
  CHECK_THROWS_AS(TextLog(level, folder / "log/is/no/folder"), FileError);
}

}  // namespace canter::test
