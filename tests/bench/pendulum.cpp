// PPO on Pendulum with the settings of RLtools' headline workload.
// Takes a SIMD target, or an empty word for the best one, and a seed.
// Prints "seconds <training time>", "return <evaluation mean>" and "megabytes <peak memory>".

#include <canter/canter.hpp>

#include <chrono>
#include <numbers>
#include <span>
#include <string>

#include "peak_memory.hpp"

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (argc != 3) return 2;
  const int seed = std::stoi(arguments[2]);

  const auto began = std::chrono::steady_clock::now();
  auto envs = canter::vectorize<canter::tasks::Pendulum>(4, {.seed = seed});
  canter::PPO ppo(envs.spec(),
                  {.learning_rate = 1e-3,
                   .n_steps = 1024,
                   .batch_size = 256,
                   .n_epochs = 2,
                   .gamma = 0.9F,
                   .gae_lambda = 0.95F,
                   .activation = canter::Activation::relu,
                   .log_std_init = std::numbers::ln2_v<float>,
                   .seed = seed,
                   .average_weights = 0},
                  canter::native_factory(arguments[1]));
  canter::train(ppo, envs, {.steps = 307'200});
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

  const double mean = canter::evaluate(ppo.policy(), envs, {.episodes = 100}).mean;
  fmt::print("seconds {}\nreturn {}\n", elapsed.count(), mean);
  print_peak_memory();
}
