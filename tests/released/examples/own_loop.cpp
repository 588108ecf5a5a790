// The caller owns the loop, as a game or a controller does. There is no Env: each tick writes what
// happened into a Batch, and the learner learns to hold a room at 20 degrees.

#include <canter/canter.hpp>

#include <cmath>

#include "command_line.hpp"

int main(int argc, char** argv) try {
  canter::PPOOptions options{.n_steps = 256, .gamma = 0.9F};
  int ticks = 50'000;
  CommandLine app("Steps PPO from a loop of one's own.");
  app.add_option("--steps", ticks, "Ticks to run for");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  const canter::EnvSpec spec = canter::Env::Spec{.observation = canter::Space::box(-50, 100, {1}),
                                                 .action = canter::Space::box(-1, 1, {1})};
  canter::PPO ppo(spec, options);
  app.resume(ppo, nullptr);
  canter::Batch batch(spec);
  canter::Rng weather(0);

  const CommandLine::Listening listening;
  constexpr int reported = 10'000;
  double temperature = 10;
  double error = 0;
  batch.request_action(0).set({temperature});
  for (int tick = 1; tick <= ticks; ++tick) {
    const float heater = ppo.act(batch)[0].values()[0];
    temperature += 0.05 * (15 - temperature) + heater + 0.2 * weather.normal();

    batch.next_step();
    const bool ends_day = tick % 1440 == 0;  // an episode: the room goes on, so it is truncated
    batch.report(0, {.reward = -std::abs(temperature - 20), .truncated = ends_day});
    if (ends_day) batch.write_final(0).set({temperature});
    batch.request_action(0).set({temperature});
    ppo.observe(batch);  // updates the policy when a rollout is complete
    app.stop_if_asked(ppo, nullptr);

    error += std::abs(temperature - 20) / reported;
    if (tick % reported == 0)
      fmt::print("tick {}: off by {:.2f} degrees\n", tick, std::exchange(error, 0));
  }
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
