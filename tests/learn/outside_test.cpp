#include "support.hpp"

namespace canter::test {

TEST_CASE("a recorded game gives each player its own rewards") {
  auto envs = vectorize<TicTacToe>(3);
  RandomPolicy random;
  const auto trajectories = record(random, envs, {.episodes = 20});
  REQUIRE(trajectories.size() == 40);
  for (std::size_t i = 0; i < 40; i += 2) {
    CHECK(trajectories[i].agent + trajectories[i + 1].agent == 1);
    CHECK(trajectories[i].rewards.back() == -trajectories[i + 1].rewards.back());
    CHECK(trajectories[i].terminated);
  }
  CHECK_NOTHROW(check_trajectories(trajectories, envs.spec()));
}

TEST_CASE("a learner that never plays learns from what its copy gathers") {
  auto envs = vectorize<Cue>(8, {}, Space::discrete(3), true);
  const PPOOptions options{.learning_rate = 3e-3, .hidden = {16}};
  PPO learner(envs.spec(), options);
  PPO worker(envs.spec(), from_json({{"seed", 1}}, options));
  for (int round = 0; round < 10; ++round) {
    copy_policy(learner.policy(), worker);
    CHECK(worker.policy().parameters() == learner.policy().parameters());
    const NamedNumbers& losses =
        learner.update_from(record(worker.policy(), envs, {.episodes = 64, .seed = round}));
    if (round == 0) CHECK(losses.find("entropy") < std::log(2) + 1e-4);  // the masks were used
    CHECK(losses.find("value_loss") > 0);
  }
  CHECK(learner.updates() == 10);
  CHECK(evaluate(learner.policy(), envs).mean == 1);
}

TEST_CASE("an update from outside equals one from the same episode played inside") {
  const bool terminates = GENERATE(false, true);
  auto envs = vectorize<Counter>(1, {}, 4, terminates);
  const A2COptions options{
      .n_steps = 4, .normalize_rewards = false, .normalize_observations = false};
  A2C inside(envs.spec(), options);
  A2C outside(envs.spec(), options);
  Recorder recorder(envs.spec());
  for (int step = 0; step < 4; ++step) {
    const Actions& actions = inside.act(envs.batch());
    recorder.on_act(envs.batch(), actions);
    inside.observe(envs.step(actions));
    recorder.on_step(envs.batch());
  }
  outside.update_from(recorder.take(0));
  REQUIRE(inside.updates() == 1);
  CHECK(inside.policy().parameters() == outside.policy().parameters());
}

TEST_CASE("given log-probabilities are the ones that PPO's ratio uses") {
  const EnvSpec spec = Counter().spec();
  PPO ppo(spec, {.n_epochs = 1});
  Trajectory trajectory(spec, 0);
  trajectory.see().set({0});
  trajectory.act(1, 1);
  trajectory.terminated = true;
  trajectory.log_probs = {std::log(0.25F)};
  CHECK_THAT(*ppo.update_from({&trajectory, 1}).find("approx_kl"), near(1 - std::log(2)));
}

TEST_CASE("bad trajectories and unlike policies are refused, and change nothing") {
  const EnvSpec spec = TicTacToe().spec();
  PPO ppo(spec);
  const NamedTensors before = ppo.policy().parameters();
  Trajectory game(spec, 1);
  game.see();
  game.act(0, 0);
  game.see().mask()[4] = 0;
  game.act(4, 1);
  CHECK_THROWS_WITH(ppo.update_from({}), has("no episodes"));
  CHECK_THROWS_WITH(ppo.update_from({&game, 1}), has("needs 3 observations"));
  game.terminated = true;
  CHECK_THROWS_WITH(ppo.update_from({&game, 1}), has("its mask forbids (episode 0, step 1)"));
  CHECK_THROWS_WITH(copy_policy(PPO(spec, {.hidden = {8}}).policy(), ppo),
                    has("hidden [8], not [64,64]"));
  CHECK(ppo.policy().parameters() == before);
}

TEST_CASE("a recorder that is saved in the middle of a game loses none of it") {
  auto envs = vectorize<TicTacToe>(1);
  Recorder recorder(envs.spec());
  Actions actions(envs.spec());
  for (int move = 0; move < 7; ++move) {  // X completes a diagonal
    actions.set(move % 2, move);
    recorder.on_act(envs.batch(), actions);
    recorder.on_step(envs.step(actions));
    if (move != 3) continue;
    NamedTensors state;
    recorder.persist(Archive::saving(state));
    recorder = Recorder(envs.spec());
    recorder.persist(Archive::loading(state));
  }
  const auto game = recorder.take(0);
  REQUIRE(game.size() == 2);
  CHECK(game[0].rewards == std::vector<float>{0, 0, 0, 1});
  CHECK(game[1].rewards == std::vector<float>{0, 0, -1});
}

}  // namespace canter::test
