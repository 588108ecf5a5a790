#include <canter/canter.hpp>

int main() {
  auto envs = canter::vectorize<canter::tasks::CartPole>(8);
  canter::PPO ppo(envs.spec(), {.n_steps = 32, .gamma = 0.98F});
  canter::train(ppo, envs, {.steps = 100'000});
  ppo.save("cartpole.safetensors");
  fmt::print("return {}\n", canter::evaluate(ppo.policy(), envs).mean);
}
