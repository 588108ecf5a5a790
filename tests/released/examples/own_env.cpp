// An environment of your own: walk to a goal on a grid, with the moves into walls masked out.

#include <canter/canter.hpp>

#include <array>

#include "command_line.hpp"

class Grid final : public canter::Env {
 public:
  Grid()
      : Env({.observation = canter::Space::dict({{"position", cell()}, {"goal", cell()}}),
             .action = canter::Space::discrete(4),
             .masked = true,
             .max_steps = 50}) {}

  void reset() override {
    position_ = {rng().below(size), rng().below(size)};
    do {
      goal_ = {rng().below(size), rng().below(size)};
    } while (goal_ == position_);
  }

  canter::Outcome step(canter::Action action) override {
    position_[action.choice() / 2] += action.choice() % 2 == 0 ? -1 : 1;
    info()["arrived"] = position_ == goal_ ? 1 : 0;
    return {.reward = -1, .terminated = position_ == goal_};
  }

  void observe(canter::ObservationWriter out) const override {
    out["position"].set(position_);
    out["goal"].set(goal_);
    const auto [x, y] = position_;
    out.set_mask({x > 0, x < size - 1, y > 0, y < size - 1});
  }

  // Optional: with it, a checkpoint resumes in the middle of an episode.
  bool persist(const canter::Archive& archive) override {
    archive("position", position_);
    archive("goal", goal_);
    return true;
  }

 private:
  static constexpr int size = 8;
  static canter::Space cell() { return canter::Space::box(0, size - 1, {2}); }

  std::array<int, 2> position_{};
  std::array<int, 2> goal_{};
};

int main(int argc, char** argv) try {
  canter::PPOOptions options;
  std::int64_t steps = 50'000;
  CommandLine app("Trains PPO in an environment of one's own.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  Grid grid;
  canter::check_env(grid);

  auto envs = canter::vectorize<Grid>(8, {.seed = options.seed});
  canter::PPO ppo(envs.spec(), options);
  app.resume(ppo, &envs);
  app.train(ppo, envs, steps, canter::ProgressBar());
  auto report = envs.episodes().means(envs.spec());
  fmt::print("Arrived in {:.0f}% of the latest episodes, in {:.1f} moves (the best is 5.3)\n",
             100 * report["info/arrived"], report["length"]);
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
