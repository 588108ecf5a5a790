// MountainCar pays the same until the goal, which random play hardly ever finds. A few
// demonstrations show the way, and DQfD then improves on them.

#include <canter/canter.hpp>

#include <CLI/CLI.hpp>

namespace {

/// Pushes the way that the car is moving.
struct Demonstrator final : canter::Policy {
  void act(const canter::Decisions& decisions, canter::Actions& actions) override {
    for (const int row : decisions.rows)
      actions.set(row, decisions.batch.observation(row).values()[1] >= 0 ? 2 : 0);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  std::int64_t steps = 30'000;
  std::int64_t seed = 0;
  int episodes = 20;
  CLI::App app("Trains DQfD and DQN on MountainCar.");
  app.option_defaults()->always_capture_default();
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_option("--seed", seed, "Seeds the run");
  app.add_option("--demonstrations", episodes, "Episodes to demonstrate");
  CLI11_PARSE(app, argc, argv);

  auto trials = canter::vectorize<canter::tasks::MountainCar>(8);
  const auto report = [&](std::string_view who, canter::Policy& policy) {
    fmt::print("{:<18} {:.0f}\n", who, canter::evaluate(policy, trials, {.episodes = 100}).mean);
  };
  const auto learn = [&](canter::Learner& learner, std::int64_t count) -> canter::Policy& {
    auto envs = canter::vectorize<canter::tasks::MountainCar>(8, {.seed = seed});
    canter::train(learner, envs, {.steps = count});
    return learner.policy();
  };

  Demonstrator demonstrator;
  canter::DQfD dqfd(trials.spec(),
                    canter::demonstrate(demonstrator, trials, {.episodes = episodes, .seed = seed}),
                    {.seed = seed});
  canter::DQN dqn(trials.spec(), {.seed = seed});
  report("demonstrator", demonstrator);
  report("DQfD, pretrained", learn(dqfd, 0));
  report("DQfD", learn(dqfd, steps));
  report("DQN", learn(dqn, steps));
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
