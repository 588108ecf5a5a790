#include "support.hpp"

namespace canter::test {

namespace {

/// Takes the first empty square, and notes whose turns it was given.
struct FirstEmpty final : Policy {
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) {
      const auto mask = decisions.batch.observation(row).mask();
      actions.set(row, static_cast<int>(std::ranges::find(mask, 1) - mask.begin()));
      asked.push_back(row);
    }
  }
  std::vector<int> asked;
};

/// Its clones are numbered, and note the number of whoever moves in each row.
struct Numbered final : Policy {
  explicit Numbered(std::vector<int>& log) : movers(&log) {}
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) (*movers)[row] = number;
    RandomPolicy().act(decisions, actions);
  }
  std::unique_ptr<Policy> clone() const override { return std::make_unique<Numbered>(*this); }

  std::vector<int>* movers;
  int number = 0;
};

/// One move each, and the higher number wins.
struct HigherWins final : MultiAgentEnv {
  HigherWins()
      : MultiAgentEnv(
            {.agents = {
                 {.name = "a", .observation = Space::discrete(1), .action = Space::discrete(3)},
                 {.name = "b",
                  .observation = Space::discrete(1),
                  .action = Space::discrete(3)}}}) {}
  void reset() override {}
  void step(JointAction actions, std::span<Outcome> outcomes) override {
    const double lead = actions[0].choice() - actions[1].choice();
    outcomes[0] = {.reward = lead, .terminated = true};
    outcomes[1] = {.reward = -lead, .terminated = true};
  }
  void observe(int /*agent*/, ObservationWriter out) const override { out.set({0}); }
};

/// Always plays its number, and counts how often each clone has.
struct Constant final : Policy {
  explicit Constant(std::array<int, 3>& counts) : played(&counts) {}
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) actions.set(row, number);
    (*played)[number] += static_cast<int>(decisions.rows.size());
  }
  std::unique_ptr<Policy> clone() const override { return std::make_unique<Constant>(*this); }

  std::array<int, 3>* played;
  int number = 0;
};

}  // namespace

TEST_CASE("a seat that another plays, or that is frozen, is not trained on") {
  auto envs = vectorize<TicTacToe>(4);
  PPO ppo(envs.spec(), {.n_steps = 20, .sharing = Sharing::none});
  const auto script = std::make_shared<FirstEmpty>();
  const bool frozen = GENERATE(false, true);
  frozen ? ppo.seats().freeze(1) : ppo.seats().assign(1, script);
  const NamedTensors before = ppo.policy().parameters();
  train(ppo, envs, {.steps = 400});
  for (const auto& [name, tensor] : ppo.policy().parameters())
    CHECK((tensor == before.at(name)) == name.starts_with("1."));
  CHECK(script->asked.empty() == frozen);
  CHECK(std::ranges::all_of(script->asked, [](int row) { return row % 2 == 1; }));
}

TEST_CASE("a game never swaps opponents midway, though the pool moves on") {
  auto envs = vectorize<TicTacToe>(3);
  Seats seats(envs.spec(), {.pool_size = 2, .pool_interval = 3, .pool_share = 0.7F});
  std::vector<int> movers(6);
  std::vector<int> first_movers(6);
  std::map<std::string, int> games;
  Numbered learner(movers);
  Actions actions(envs.spec());
  Rng rng(0);
  for (int step = 0; step < 3000; ++step) {
    const Batch& batch = envs.batch();
    learner.number = step + 1;
    const auto own = seats.play(batch, learner, envs.steps(), rng, actions);
    learner.number = 0;
    learner.act({.batch = batch, .rows = own, .rng = rng}, actions);
    for (int row = 0; row < 6; ++row) {
      if (!batch.must_act(row)) continue;
      if (batch.is_first(row)) first_movers[row] = movers[row];
      REQUIRE(movers[row] == first_movers[row]);
      if (batch.is_first(row) && row % 2 == 1)
        ++games[fmt::format("{:d}{:d}", first_movers[row - 1] > 0, movers[row] > 0)];
    }
    envs.step(actions);
  }
  const double total = games["00"] + games["01"] + games["10"];
  CHECK(games["11"] == 0);
  CHECK_THAT(games["00"] / total, near(0.3, 0.05));
  CHECK_THAT(games["01"] / total, near(0.35, 0.05));
}

TEST_CASE("a snapshot is drawn by how often it wins, to the power of the priority") {
  const auto [priority, lost, drawn] = GENERATE(table<float, double, double>(
      {{0, 1.0 / 3, 1.0 / 3}, {1, 1 / 1.55, 0.5 / 1.55}, {2, 1 / 1.2525, 0.25 / 1.2525}}));
  auto envs = vectorize<HigherWins>(4);
  Seats seats(envs.spec(),
              {.pool_size = 3, .pool_interval = 1, .pool_share = 1, .pool_priority = priority});
  std::array<int, 3> played{};
  Constant learner(played);
  Actions actions(envs.spec());
  Rng rng(0);
  constexpr int games = 8000;
  for (int step = 0; step < games / 4; ++step) {
    learner.number = std::min(step, 2);  // for the three snapshots; the learner itself plays 1
    for (const int row : seats.play(envs.batch(), learner, learner.number, rng, actions))
      actions.set(row, 1);
    envs.step(actions);
  }
  CHECK_THAT(1.0 * played[2] / games, near(lost, 0.02));
  CHECK_THAT(1.0 * played[1] / games, near(drawn, 0.02));
  if (priority < 2) CHECK_THAT(seats.pool_score().value_or(-1), near(0.5, 0.02));  // 100 games each
}

TEST_CASE("a snapshot is unchanged 100 updates later, and a run with a pool resumes exactly") {
  const PPOOptions options{.n_steps = 4,
                           .n_epochs = 1,
                           .hidden = {8},
                           .pool_size = 3,
                           .pool_interval = 700,
                           .pool_priority = GENERATE(0.0F, 2.0F)};
  auto envs = vectorize<TicTacToe>(3);
  PPO ppo(envs.spec(), options);
  const Tensor initial = ppo.policy().parameters()["actor.hidden.0.weight"];
  train(ppo, envs, {.steps = 1301});
  SavedFile halfway = saved_run(ppo, &envs);
  CHECK(ppo.updates() > 100);
  CHECK(halfway.tensors["learner/state/seats/pool/0/networks/0/actor/hidden.0.weight"] == initial);
  CHECK(ppo.policy().parameters()["actor.hidden.0.weight"] != initial);
  train(ppo, envs, {.steps = 1301});

  PPO later(envs.spec(), options);
  resume(halfway, later, &envs);
  train(later, envs, {.steps = 1301});
  CHECK(later.seats().pool_size() == 3);
  CHECK(later.metrics().find("pool_score").value_or(-1) == ppo.metrics().find("pool_score"));
  CHECK(later.policy().parameters() == ppo.policy().parameters());
}

TEST_CASE("a resumed run asks for the players that were assigned") {
  auto envs = vectorize<TicTacToe>(2);
  A2C a2c(envs.spec());
  a2c.seats().assign(1, std::make_shared<RandomPolicy>());
  train(a2c, envs, {.steps = 102});
  const SavedFile halfway = saved_run(a2c, &envs);
  train(a2c, envs, {.steps = 100});

  A2C later(envs.spec());
  resume(halfway, later, &envs);
  CHECK_THROWS_WITH(train(later, envs, {.steps = 100}), has("assign it again"));
  resume(halfway, later, &envs);
  later.seats().assign(1, std::make_shared<RandomPolicy>());
  train(later, envs, {.steps = 100});
  CHECK(later.policy().parameters() == a2c.policy().parameters());
}

TEST_CASE("a match rotates the seats") {
  auto envs = vectorize<TicTacToe>(4);
  FirstEmpty first;
  const Match mirror = match(first, first, envs, {.episodes = 7});  // X always wins on move 7
  CHECK(std::tie(mirror.wins, mirror.losses, mirror.by_team[0].wins) == std::tuple(4, 3, 4));

  RandomPolicy random;
  const Match chance = match(random, random, envs, {.episodes = 20'000});
  CHECK_THAT(chance.by_team[0].win_rate(), near(737.0 / 1260, 0.015));
  CHECK_THAT(chance.by_team[1].win_rate(), near(363.0 / 1260, 0.015));

  const Tournament table =
      tournament(std::vector<Policy*>{&random, &first}, envs, {.episodes = 2000});
  CHECK(table.records[0][1].wins == table.records[1][0].losses);
  CHECK(table.elo[1] > table.elo[0] + 50);
}

TEST_CASE("intervals and ratings have their known values") {
  CHECK_THAT(wilson_interval(81, 263).first, near(0.2553, 1e-4));
  CHECK_THAT(wilson_interval(81, 263).second, near(0.3662, 1e-4));
  // Odds of 10 to 1 are 400 points, once the extra draw is counted.
  const auto elo = elo_ratings({{0, 99.5, 99.5}, {9.5, 0, 99.5}, {0.5, 9.5, 0}});
  CHECK_THAT(elo[0], near(400, 0.01));
  CHECK_THAT(elo[1], near(0, 0.01));
  CHECK(std::isfinite(elo_ratings({{0, 1000}, {0, 0}})[0]));
}

TEST_CASE("a missing snapshot is an error that lists the labels") {
  const Folder folder;
  const Snapshots snapshots(folder / "versions");
  PPO ppo(TicTacToe().spec());
  CHECK_THROWS_WITH(snapshots.load("v1"), has("it has none"));
  snapshots.save("v1.5", ppo);
  snapshots.save("best", ppo);
  CHECK(dynamic_cast<ActorCritic&>(*snapshots.load("v1.5")).parameters() ==
        ppo.policy().parameters());
  CHECK_THROWS_WITH(snapshots.load("v2"), has("no snapshot 'v2'") && has("it has best, v1.5"));
  CHECK_THROWS_WITH(snapshots.save("../up", ppo), has("slash"));
}

}  // namespace canter::test
