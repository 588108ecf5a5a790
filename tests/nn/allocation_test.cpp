#include <atomic>
#include <cstdlib>

#include "support.hpp"

namespace canter::test {

std::atomic<std::int64_t> allocations{0};       // NOLINT(*-non-const-global-variables)
thread_local std::int64_t own_allocations = 0;  // NOLINT(*-non-const-global-variables)

/// Each frame is new.
class Film final : public Env {
 public:
  Film()
      : Env({.observation = Space::box(0, 255, {8, 8}, DType::uint8),
             .action = Space::discrete(2)}) {}
  void reset() override { time_ = 0; }
  Outcome step(Action action) override {
    return {.reward = 1.0 * ((++time_ + action.choice()) % 2)};
  }
  void observe(ObservationWriter out) const override {
    std::ranges::fill(out.as<std::uint8_t>(), 5 * time_);
  }

 private:
  int time_ = 0;
};

TEST_CASE("training allocates nothing once it has warmed up") {
  const auto count = [](auto learner, EnvPool& envs) {
    const auto run = [&](int steps) {
      for (int i = 0; i < steps; ++i) learner.observe(envs.step(learner.act(envs.batch())));
    };
    run(1000);
    const std::int64_t before = allocations;
    REQUIRE(before > 0);
    run(1000);
    return allocations - before;
  };
  auto pendulums = vectorize<tasks::Pendulum>(4);
  auto poles = vectorize<tasks::CartPole>(4);
  auto boards = vectorize<Cue>(4, {}, Space::multi_discrete({3, 4}), true);
  CHECK(count(PPO(pendulums.spec(), {.n_steps = 100, .clip_range_vf = 0.2}), pendulums) == 0);
  CHECK(count(A2C(poles.spec(), presets::a2c_plain()), poles) == 0);
  auto short_poles = vectorize<tasks::CartPole>(4, {.max_steps = 20});  // cut off from the start
  CHECK(count(A2C(short_poles.spec(), {.diagnose = false}), short_poles) == 0);
  CHECK(count(PPO(boards.spec(), {.n_steps = 100, .threads = 2}), boards) == 0);

  auto swings = vectorize<tasks::Pendulum>(1);
  const SACOptions sac{.buffer_size = 300, .learning_starts = 0, .batch_size = 16, .hidden = {8}};
  CHECK(count(SAC(swings.spec(), sac), swings) == 0);

  for (const Cell cell : {Cell::lstm, Cell::gru}) {
    const PPOOptions options{.n_steps = 50, .n_epochs = 1, .memory = cell, .layer_norm = true};
    auto fresh = vectorize<tasks::Pendulum>(4);
    CHECK(count(PPO(fresh.spec(), options), fresh) == 0);
  }
  const Convolutions conv = conv::halving({4, 4});
  auto films = vectorize_wrapped<Film>(1, {.frame_stack = 3}, {.max_steps = 50});
  CHECK(count(A2C(films.spec(), {.hidden = {8}, .conv = conv}), films) == 0);
  auto more = vectorize_wrapped<Film>(1, {.frame_stack = 3}, {.max_steps = 50});
  const A2COptions over_frames{
      .hidden = {8}, .conv = conv, .memory = Cell::gru, .memory_over = MemoryOver::frames};
  CHECK(count(A2C(more.spec(), over_frames), more) == 0);
}

TEST_CASE("with learning in the background, the caller never allocates, from its first step on") {
  const auto count = [](auto learner, EnvPool& envs) {
    Background background(learner);
    std::int64_t total = 0;
    const auto counted = [&](const auto& call) {
      total -= own_allocations;
      call();
      total += own_allocations;
    };
    const Actions* actions = nullptr;
    for (int step = 1; step <= 300; ++step) {
      const Batch& batch = envs.batch();
      counted([&] { actions = &background.act(batch); });
      envs.step(*actions);
      counted([&] { background.observe(batch); });
      if (step % 50 == 0) background.wait();
    }
    REQUIRE(learner.updates() > 0);
    return total;
  };
  auto pendulums = vectorize<tasks::Pendulum>(4);
  auto swings = vectorize<tasks::Pendulum>(1);
  auto tables = vectorize<tasks::Rung>(3);
  auto films = vectorize_wrapped<Film>(2, {.frame_stack = 3}, {.max_steps = 50});
  CHECK(count(PPO(pendulums.spec(), {.n_steps = 32, .memory = Cell::lstm}), pendulums) == 0);
  CHECK(count(SAC(swings.spec(), {.learning_starts = 99, .batch_size = 8, .hidden = {8}}),
              swings) == 0);
  CHECK(count(DQN(tables.spec(), {.learning_starts = 99, .train_freq = 50, .hidden = {8}}),
              tables) == 0);
  CHECK(count(A2C(films.spec(), {.hidden = {8}, .conv = conv::halving({4, 4})}), films) == 0);

  PPO ppo(pendulums.spec(), {.n_steps = 8});
  Crowd crowd(ppo, {.mode = CrowdMode::background});
  const std::int64_t before = own_allocations;
  for (int id = 0; id < 500; ++id) {
    crowd.observe(id, {1, 2, 3});
    crowd.act(id);
    crowd.reward(id, 1);
    crowd.terminate(id);
    if (id >= 3) crowd.leave(id - 3);
  }
  CHECK(own_allocations == before);
}

}  // namespace canter::test

// The linker sends this program's calls of these here: Eigen's malloc, and both forms of new.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming)
extern "C" {
void* __real_malloc(std::size_t size);
void* __real__Znwm(std::size_t size);
void* __real__ZnwmSt11align_val_t(std::size_t size, std::size_t alignment);

void* __wrap_malloc(std::size_t size) {
  ++canter::test::allocations;
  ++canter::test::own_allocations;
  return __real_malloc(size);
}
void* __wrap__Znwm(std::size_t size) {
  ++canter::test::allocations;
  ++canter::test::own_allocations;
  return __real__Znwm(size);
}
void* __wrap__ZnwmSt11align_val_t(std::size_t size, std::size_t alignment) {
  ++canter::test::allocations;
  ++canter::test::own_allocations;
  return __real__ZnwmSt11align_val_t(size, alignment);
}
}
// NOLINTEND(*-reserved-identifier, *-identifier-naming)
