// Compares the four modes of parameter sharing on blind-particle spread, where each agent must
// reach the landmark of a group that it is never told.

#include <canter/canter.hpp>

#include <CLI/CLI.hpp>

int main(int argc, char** argv) try {
  canter::tasks::SpreadOptions task;
  canter::A2COptions options = canter::presets::multi_agent_a2c();
  std::int64_t steps = 600'000;
  CLI::App app("Compares the four modes of parameter sharing.");
  app.option_defaults()->always_capture_default();
  app.add_option("--sizes", task.sizes, "The number of agents in each group");
  app.add_flag("--permuted", task.permuted, "Each group sees its observation in its own order");
  app.add_option("--steps", steps, "Environment steps for each mode");
  app.add_option("--warmup", options.sharing_warmup, "Steps before selective sharing groups");
  app.add_option("--seed", options.seed, "Seeds the runs");
  CLI11_PARSE(app, argc, argv);

  using canter::Sharing;
  for (const auto& [name, mode] :
       {std::pair("none", Sharing::none), std::pair("full", Sharing::full),
        std::pair("full+id", Sharing::full_with_id), std::pair("selective", Sharing::selective)}) {
    auto envs = canter::vectorize<canter::tasks::Spread>(8, {.seed = options.seed}, task);
    options.sharing = mode;
    canter::A2C a2c(envs.spec(), options);
    canter::train(a2c, envs, {.steps = steps}, canter::ProgressBar());
    fmt::print("{:<9} return {:5.0f}  groups {}\n", name,
               canter::evaluate(a2c.policy(), envs, {.episodes = 200}).mean, a2c.policy().groups());
  }
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
