// Trains PPO on the bundled CartPole, evaluates it on fresh episodes, and saves the policy.

#include <canter/canter.hpp>

#include "command_line.hpp"

int main(int argc, char** argv) try {
  canter::PPOOptions options{.learning_rate = canter::Schedule::linear(3e-4, 0, 150'000)};
  std::int64_t steps = 150'000;
  std::filesystem::path output = "cartpole.safetensors";
  std::filesystem::path header;
  CommandLine app("Trains PPO on CartPole.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_option("--output", output, "Where to save the policy");
  app.add_option("--header", header, "Where to export it as a C++ header too");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);
  canter::prepare_to_write(output);

  auto envs = canter::vectorize<canter::tasks::CartPole>(8, {.seed = options.seed});
  canter::PPO ppo(envs.spec(), options);
  app.resume(ppo, &envs);
  app.train(ppo, envs, steps, canter::ProgressBar());

  auto fresh = canter::vectorize<canter::tasks::CartPole>(8);
  const auto result = canter::evaluate(ppo.policy(), fresh, {.episodes = 100});
  fmt::print("Mean return over 100 evaluation episodes: {:.1f} (the most is 500)\n", result.mean);

  ppo.save(output);
  if (!header.empty()) canter::export_header(header, ppo.policy());
  fmt::print("Saved the policy to {}\n", output.string());
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
