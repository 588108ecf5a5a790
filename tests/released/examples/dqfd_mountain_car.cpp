// MountainCar pays the same until the goal, which random play hardly ever finds. A few
// demonstrations show the way, and DQfD then improves on them.

#include <canter/canter.hpp>

#include "command_line.hpp"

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
  canter::DQNOptions options;
  int episodes = 20;
  CommandLine app("Trains DQfD on MountainCar.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_option("--demonstrations", episodes, "Episodes to demonstrate; with 0, it is DQN");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  auto trials = canter::vectorize<canter::tasks::MountainCar>(8);
  const auto report = [&](std::string_view who, canter::Policy& policy) {
    fmt::print("{:<18} {:.0f}\n", who, canter::evaluate(policy, trials, {.episodes = 100}).mean);
  };

  auto envs = canter::vectorize<canter::tasks::MountainCar>(8, {.seed = options.seed});
  const auto learner = episodes > 0 ? std::make_unique<canter::DQfD>(envs.spec(), options)
                                    : std::make_unique<canter::DQN>(envs.spec(), options);
  Demonstrator demonstrator;
  if (episodes > 0) {
    learner->add_demonstrations(
        canter::demonstrate(demonstrator, trials, {.episodes = episodes, .seed = options.seed}));
  }
  app.resume(*learner, &envs);
  report("demonstrator", demonstrator);
  app.train(*learner, envs, 0);
  report("before", learner->policy());
  app.train(*learner, envs, steps, canter::ProgressBar());
  report("after", learner->policy());
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
