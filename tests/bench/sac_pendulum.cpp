// SAC on Pendulum with the settings of RLtools' benchmark.
// Takes a seed.
// Prints "seconds <training time>", "return <evaluation mean>" and "megabytes <peak memory>".

#include <canter/canter.hpp>

#include <chrono>
#include <span>
#include <string>

#include "peak_memory.hpp"

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (argc != 2) return 2;
  const int seed = std::stoi(arguments[1]);
  canter::SACOptions options = canter::presets::sac_paper();
  options.learning_rate = 1e-3;
  options.buffer_size = 10'000;
  options.batch_size = 100;
  options.hidden = {64, 64};
  options.ent_coef_init = 0.5F;
  options.seed = seed;

  const auto began = std::chrono::steady_clock::now();
  auto envs = canter::vectorize<canter::tasks::Pendulum>(1, {.seed = seed});
  canter::SAC sac(envs.spec(), options);
  canter::train(sac, envs, {.steps = 10'000});
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

  const double mean = canter::evaluate(sac.policy(), envs, {.episodes = 100}).mean;
  fmt::print("seconds {}\nreturn {}\n", elapsed.count(), mean);
  print_peak_memory();
}
