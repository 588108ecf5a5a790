// The replay buffer's costs. "sampling N SEED" times prioritised draws from N entries, and
// "memory N SEED" stores N transitions of four 84 by 84 frames.

#include <canter/canter.hpp>

#include "peak_memory.hpp"

namespace {

void draw_from(int entries, canter::Rng& rng) {
  canter::PrioritizedReplay buffer({});
  for (int slot = 0; slot < entries; ++slot) {
    buffer.add({.slot = slot, .agent = 0, .reward = 0, .is_demonstration = false});
    buffer.update_priorities(std::array{slot}, std::array{rng.uniform()});
  }
  std::array<int, 32> slots{};
  std::array<float, 32> weights{};
  const auto began = std::chrono::steady_clock::now();
  for (int batch = 0; batch < 100'000; ++batch)
    buffer.sample({.rng = rng, .steps = 0, .slots = slots, .weights = weights});
  fmt::print("seconds {}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}

void store(int transitions, std::int64_t seed) {
  auto envs = canter::vectorize_wrapped<canter::tasks::Kart>(
      8, {.resize = {84, 84}, .frame_stack = 4, .noop_start = 100}, {.seed = seed});
  canter::DQN dqn(envs.spec(), {.buffer_size = transitions,
                                .learning_starts = 2 * transitions,
                                .epsilon = 1,
                                .hidden = {},
                                .images = false});
  const canter::NamedNumbers report = canter::train(dqn, envs, {.steps = transitions});
  fmt::print("seconds {}\n", transitions / *report.find("steps_per_second"));
  print_peak_memory();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  canter::Rng rng(std::stoi(argv[3]));
  std::string_view(argv[1]) == "memory" ? store(std::stoi(argv[2]), std::stoi(argv[3]))
                                        : draw_from(std::stoi(argv[2]), rng);
}
