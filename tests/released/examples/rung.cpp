// Trains a Rung team by self-play, rates it as it goes, and then lets you play a hand beside it.

#include <canter/canter.hpp>

#include <random>

#include "command_line.hpp"
#include "rung_terminal.hpp"

namespace {

using canter::tasks::Rung;

constexpr Rung::Options rules{.reward = canter::tasks::RungReward::shaped,
                              .encoding = canter::tasks::RungEncoding::compact};

canter::PPOOptions settings(std::int64_t steps) {
  return {.learning_rate = canter::Schedule::linear(2e-3, 0, steps),
          .n_steps = 256,
          .batch_size = 4096,
          .n_epochs = 2,
          .gamma = 1,
          .gae_lambda = 0.6F,
          .ent_coef = canter::Schedule::linear(0.02, 0.002, steps),
          .hidden = {128, 128},
          .activation = canter::Activation::relu};
}

/// Plays the policy against random players, the rule player and its own last version.
class Ladder {
 public:
  explicit Ladder(int games) : games_(games) {}

  void rate(canter::Policy& policy, const std::string& name) {
    std::vector<canter::Policy*> players{&policy, &random_, &rule_};
    if (previous_) players.push_back(previous_.get());
    const auto [records, elo] = canter::tournament(players, tables_, {.episodes = games_});
    const auto rate = [](const canter::Record& record) {
      const auto [low, high] = record.win_rate_interval();
      return fmt::format("{:.1f}% ({:.1f} to {:.1f})", 100 * record.win_rate(), 100 * low,
                         100 * high);
    };
    fmt::print(
        "{}: wins {} against random and {} against the rule; Elo {:+.0f} (the rule "
        "{:+.0f}, random 0)\n",
        name, rate(records[0][1]), rate(records[0][2]), elo[0] - elo[1], elo[2] - elo[1]);
    std::fflush(stdout);
    previous_ = policy.clone();
  }

 private:
  int games_;
  canter::EnvPool tables_ = canter::vectorize<Rung>(64, {}, rules);
  canter::RandomPolicy random_;
  canter::tasks::RungRulePlayer rule_;
  std::unique_ptr<canter::Policy> previous_;
};

}  // namespace

int main(int argc, char** argv) try {
  std::int64_t steps = 6'000'000;
  canter::PPOOptions options;
  int games = 10'000;
  bool play = false;
  std::string folder = "rung";
  std::string label;
  CommandLine app("Trains a Rung team by self-play.");
  app.add_option("--steps", steps, "Decisions to train on")->check(CLI::Range(1e5, 1e15));
  app.add_option("--games", games, "Games in each match")->check(CLI::PositiveNumber);
  app.add_option("--snapshots", folder, "The folder of saved versions, v1 to v4");
  app.add_option("--load", label, "Takes this version, and does not train");
  app.add_flag("--play", play, "Deals you a hand at the end");
  app.add_learner(options, [&] { return settings(steps); });
  CLI11_PARSE(app, argc, argv);

  const canter::Snapshots versions(folder);
  Ladder ladder(games);
  if (label.empty()) {
    auto envs =
        canter::vectorize<Rung>(256, {.seed = options.seed, .threads = options.threads}, rules);
    canter::PPO ppo(envs.spec(), options);
    app.resume(ppo, &envs);
    for (int version = 1; version <= 4; ++version) {
      if (ppo.steps() >= steps * version / 4 && version < 4)
        continue;  // saved before it was resumed
      app.train(ppo, envs, steps * version / 4);
      versions.save(label = fmt::format("v{}", version), ppo);
      ladder.rate(ppo.policy(), fmt::format("{}, {} steps", label, ppo.steps()));
    }
  } else if (!play) {
    ladder.rate(*versions.load(label), label);
  }
  const auto policy = versions.load(label);
  if (play) play_in_terminal(*policy, rules, std::random_device()());
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
