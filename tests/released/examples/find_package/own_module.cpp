// Any torch::nn::Module as the actor and the critic.

#include <canter/canter.hpp>
#include <canter/torch/module.hpp>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

int main() {
  const auto modules = canter::libtorch::factory([](const canter::NetworkSpec& spec) {
    namespace nn = torch::nn;
    return nn::Sequential(nn::Linear(spec.input_size(), 64), nn::SiLU(),
                          nn::Linear(64, spec.heads[0].size));
  });
  auto envs = canter::vectorize<canter::tasks::CartPole>(8);
  canter::PPO ppo(envs.spec(), {.learning_rate = 3e-3, .batch_size = 512}, modules);
  canter::train(ppo, envs, {.steps = 50'000});
  fmt::print("return {}\n", canter::evaluate(ppo.policy(), envs).mean);
}
