// Compares the four modes of parameter sharing on blind-particle spread, where each agent must
// reach the landmark of a group that it is never told.

#include <canter/canter.hpp>

#include "command_line.hpp"

int main(int argc, char** argv) try {
  canter::tasks::SpreadOptions task;
  canter::A2COptions options = canter::presets::multi_agent_a2c();
  std::int64_t steps = 600'000;
  CommandLine app("Compares the four modes of parameter sharing.");
  app.add_option("--sizes", task.sizes, "The number of agents in each group");
  app.add_flag("--permuted", task.permuted, "Each group sees its observation in its own order");
  app.add_option("--steps", steps, "Environment steps for each mode");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  using canter::Sharing;
  std::vector<Sharing> modes{Sharing::none, Sharing::full, Sharing::full_with_id,
                             Sharing::selective};
  if (options.sharing) modes = {*options.sharing};
  for (const Sharing& mode : modes) {
    auto envs = canter::vectorize<canter::tasks::Spread>(8, {.seed = options.seed}, task);
    options.sharing = mode;
    canter::A2C a2c(envs.spec(), options);
    app.resume(a2c, &envs);
    app.train(a2c, envs, steps, canter::ProgressBar());
    fmt::print("{:<11} return {:5.0f}  groups {}\n", canter::to_json(options)["sharing"].dump(),
               canter::evaluate(a2c.policy(), envs, {.episodes = 200}).mean, a2c.policy().groups());
  }
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
