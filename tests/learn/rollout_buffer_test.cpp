#include "support.hpp"

namespace canter::test {

namespace {

/// A rollout buffer with no learner around it.
struct Gatherer {
  explicit Gatherer(EnvPool pool_of_envs, ActorCriticOptions options = {})
      : envs(std::move(pool_of_envs)),
        policy(envs.spec(), raw(std::move(options)), rng),
        buffer(policy, pool, 10),
        actions(envs.spec()) {}

  static ActorCriticOptions raw(ActorCriticOptions options) {
    options.normalize_observations = false;
    return options;
  }

  void step(std::optional<int> choice = {}) {
    buffer.act(envs.batch(), acting_rows(envs.batch(), rows), rng, actions);
    if (choice) actions.set(rows[0], *choice);
    buffer.observe(envs.step(actions));
    std::ranges::copy(buffer.collector().earnings(), std::back_inserter(closed));
  }

  /// The returns of the entries that are ready, with every value taken as `value`.
  std::vector<float> returns(float gamma, float value, bool whole_episodes = false) {
    buffer.cut(envs.batch(), whole_episodes);
    Rollout& rollout = buffer.rollouts()[0];
    rollout.samples.values.vector() = value;
    rollout.estimate(gamma, 1, {});
    std::vector<float> result;
    for (const int slot : rollout.ready()) result.push_back(rollout.samples.returns.vector()[slot]);
    buffer.carry_over();
    return result;
  }

  EnvPool envs;
  Rng rng;
  ThreadPool pool{1};
  ActorCritic policy;
  RolloutBuffer buffer;
  Actions actions;
  std::vector<int> rows;
  std::vector<Earning> closed;
};

}  // namespace

TEST_CASE("a return bootstraps from a truncation's final observation, and from the cut") {
  const bool terminates = GENERATE(true, false);
  Gatherer gatherer(vectorize<Counter>(1, {}, 2, terminates));
  for (int i = 0; i < 3; ++i) gatherer.step();
  const Vector seen = gatherer.buffer.rollouts()[0].samples.inputs[0].vector();
  CHECK(std::ranges::equal(seen, terminates ? vector({0, 1, 0}) : vector({0, 1, 2, 0})));
  CHECK(gatherer.returns(0.5F, 8) ==
        (terminates ? std::vector{1.5F, 1.0F, 5.0F} : std::vector{3.5F, 5.0F, 5.0F}));
  CHECK(gatherer.buffer.rollouts()[0].size() == 0);
}

TEST_CASE("whole episodes are trained on, and unfinished ones wait") {
  Gatherer gatherer(vectorize<Counter>(1, {}, 3));
  for (int i = 0; i < 5; ++i) gatherer.step();
  CHECK(gatherer.returns(1, 100, true) == std::vector{3.0F, 2.0F, 1.0F});
  gatherer.step();
  CHECK(gatherer.returns(1, 100, true) == std::vector{3.0F, 2.0F, 1.0F});
}

TEST_CASE("rewards that arrive on another's turn reach the right decision") {
  Gatherer gatherer(vectorize<TicTacToe>(1));
  for (const int square : {0, 3, 1, 4, 2}) gatherer.step(square);
  std::array<std::vector<float>, 2> rewards;
  for (const Earning& closed : gatherer.closed) rewards.at(closed.row).push_back(closed.reward);
  CHECK(rewards[0] == std::vector{0.0F, 0.0F, 1.0F});
  CHECK(rewards[1] == std::vector{0.0F, -1.0F});
  CHECK(gatherer.closed[3].ending == Ending::terminated);
  CHECK(gatherer.closed[4].ending == Ending::terminated);
}

TEST_CASE(
    "a transition that is open at the cut is bootstrapped from, and is trained on next time") {
  Gatherer gatherer(vectorize<TicTacToe>(1));
  for (const int square : {0, 3, 1, 4}) gatherer.step(square);
  const float log_prob = gatherer.buffer.rollouts()[0].samples.log_probs.vector()[3];
  CHECK(gatherer.returns(0.5F, 8) == std::vector{2.0F, 4.0F, 4.0F});
  CHECK(gatherer.buffer.rollouts()[0].samples.log_probs.vector()[0] == log_prob);
  gatherer.step(2);
  CHECK(gatherer.returns(0.5F, 8) == std::vector{-1.0F, 1.0F});
}

TEST_CASE("two agents that live 5 and 2 steps give 7 samples") {
  Gatherer gatherer(vectorize<Lives>(1, {}, std::vector<Lives::Life>{{0, 5}, {0, 2}}));
  for (int i = 0; i < 5; ++i) gatherer.step();
  CHECK(gatherer.returns(1, 100) == std::vector<float>{5, 4, 4, 2, 3, 2, 1});
}

TEST_CASE("an abandoned episode is not joined to the next") {
  Gatherer gatherer(vectorize<Counter>(1, {}, 10));
  for (int i = 0; i < 2; ++i) gatherer.step();
  gatherer.envs.abandon();
  gatherer.step();
  CHECK(gatherer.returns(1, 100) == std::vector{101.0F, 101.0F});
}

TEST_CASE("the environment gets a clipped action, and the rollout keeps the sample") {
  const Space box = Space::box(-1, 1, {1});
  Gaussian unit;
  unit.set(Matrix::Zero(1, 1), vector({0}));
  Vector log_prob(1);
  unit.log_probs(Matrix::Constant(1, 1, 1.7F), log_prob);
  CHECK_THAT(log_prob[0], near(-2.363939));

  Gatherer gatherer(vectorize<Counter>(100, {}, 3, true, box), {.hidden = {}});
  gatherer.step();
  const Samples& kept = gatherer.buffer.rollouts()[0].samples;
  CHECK(kept.actions.vector().maxCoeff() > 1.5F);
  for (int row = 0; row < 100; ++row) {
    const float sample = kept.actions.vector()[row];
    CHECK(gatherer.actions[row].values()[0] == std::clamp(sample, -1.0F, 1.0F));
    CHECK_THAT(kept.log_probs.vector()[row], near(-0.5 * sample * sample - 0.9189385));
  }
}

}  // namespace canter::test
