// What tests/bench/hosts.py times the compiling of. It builds with every release.

#include "walk.hpp"

int main() {
  auto envs = canter::vectorize<Walk>(4);
  canter::PPO ppo(envs.spec());
  canter::train(ppo, envs, {.steps = 20'000});
}
