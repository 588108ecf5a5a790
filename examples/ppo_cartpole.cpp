// Trains PPO on the bundled CartPole, evaluates it on fresh episodes, and saves the policy.

#include <canter/canter.hpp>

#include <CLI/CLI.hpp>

int main(int argc, char** argv) try {
  std::int64_t steps = 150'000;
  std::int64_t seed = 0;
  std::string output = "cartpole.safetensors";
  CLI::App app("Trains PPO on CartPole.");
  app.option_defaults()->always_capture_default();
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_option("--seed", seed, "Seeds the run");
  app.add_option("--output", output, "Where to save the policy");
  CLI11_PARSE(app, argc, argv);

  auto envs = canter::vectorize<canter::tasks::CartPole>(8, {.seed = seed});
  canter::PPO ppo(envs.spec(),
                  {.learning_rate = canter::Schedule::linear(3e-4, 0, steps), .seed = seed});
  canter::train(ppo, envs, {.steps = steps}, canter::ProgressBar());

  auto fresh = canter::vectorize<canter::tasks::CartPole>(8);
  const auto result = canter::evaluate(ppo.policy(), fresh, {.episodes = 100});
  fmt::print("Mean return over 100 evaluation episodes: {:.1f} (the most is 500)\n", result.mean);

  ppo.save(output);
  fmt::print("Saved the policy to {}\n", output);
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
