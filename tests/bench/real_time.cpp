// A loop at 1,000 steps a second, with a learner in the background: how long act and observe take,
// and how many steps it needs beside the same learner in the foreground.

#include <canter/canter.hpp>

#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

struct Result {
  std::int64_t steps = 0;
  std::vector<double> microseconds{};  // of act plus observe, for each step
};

/// Until the latest 10 episodes have the return on average, or for 200,000 steps.
template <class Stepped>
Result run(Stepped& learner, canter::VecEnv& envs, double usual, Clock::duration period) {
  const auto has_learned = [&] {
    double sum = 0;
    for (const canter::Episode& episode : envs.episodes().latest(10)) sum += episode.total();
    return envs.episodes().count() >= 10 && sum / 10 >= usual;
  };
  Result result;
  for (auto tick = Clock::now(); !has_learned() && result.steps < 200'000; ++result.steps) {
    std::this_thread::sleep_until(tick += period);
    const canter::Batch& batch = envs.batch();
    const auto began = Clock::now();
    const canter::Actions& actions = learner.act(batch);
    const auto acted = Clock::now();
    envs.step(actions);
    const auto stepped = Clock::now();
    learner.observe(batch);
    result.microseconds.push_back(
        std::chrono::duration<double, std::micro>(acted - began + (Clock::now() - stepped))
            .count());
  }
  return result;
}

template <class L, class Task>
void compare(std::string_view task, double usual, int seeds) {
  for (const bool in_background : {false, true}) {
    std::vector<double> times;
    std::vector<std::int64_t> steps;
    double missed = 0;
    for (int seed = 0; seed < seeds; ++seed) {
      auto envs = canter::vectorize<Task>(1, {.seed = seed});
      L learner(envs.spec(), {.seed = seed});
      std::optional<canter::Background> background;
      if (in_background) background.emplace(learner);
      const Result result = in_background
                                ? run(*background, envs, usual, std::chrono::milliseconds(1))
                                : run(learner, envs, usual, {});
      times.insert(times.end(), result.microseconds.begin(), result.microseconds.end());
      steps.push_back(result.steps);
      if (!in_background) continue;
      const canter::NamedNumbers report = background->report();
      missed += report["hurried_steps"] + report["dropped_steps"];
    }
    std::ranges::sort(times);
    fmt::print("| {}, {} to {} | {} | {:.1f} | {:.0f} | {:.0f} | {} | {} |\n", L::name, task, usual,
               in_background ? "background" : "foreground", times[times.size() / 2],
               times[times.size() * 999 / 1000], times.back(), fmt::join(steps, ", "), missed);
  }
}

}  // namespace

int main() {
  fmt::print(
      "| Run | Learning in the | Median (us) | 99.9% | Longest | Steps, by seed | Hurried or "
      "dropped |\n|---|---|---|---|---|---|---|\n");
  compare<canter::PPO, canter::tasks::CartPole>("CartPole", 475, 5);
  compare<canter::SAC, canter::tasks::Pendulum>("Pendulum", -200, 5);
}
