// PPO on many bundled CartPoles, for how it scales. Takes the environments, the threads and a seed.
// Prints "seconds <training time>" and "return <evaluation mean>".

#include <canter/canter.hpp>

#include <chrono>
#include <span>
#include <string>

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (argc != 4) return 2;
  const int threads = std::stoi(arguments[2]);
  const int seed = std::stoi(arguments[3]);

  const auto began = std::chrono::steady_clock::now();
  auto envs = canter::vectorize<canter::tasks::CartPole>(std::stoi(arguments[1]),
                                                         {.seed = seed, .threads = threads});
  canter::PPO ppo(
      envs.spec(),
      {.n_steps = 64, .batch_size = 4096, .n_epochs = 4, .seed = seed, .threads = threads});
  canter::train(ppo, envs, {.steps = 983'040});
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

  auto few = canter::vectorize<canter::tasks::CartPole>(10);
  const double mean = canter::evaluate(ppo.policy(), few, {.episodes = 100}).mean;
  fmt::print("seconds {}\nreturn {}\n", elapsed.count(), mean);
}
