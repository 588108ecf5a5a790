#include <set>

#include "support.hpp"

namespace canter::test {
namespace {

/// One step: a light is on at one end of three, with a wind. It pays for walking to the light, and
/// for leaning into the wind. Training only ever sees the light on the left and a wind from there.
class Lopsided final : public Env {
 public:
  explicit Lopsided(bool is_mirrored = false, bool leans = true)
      : Env({.observation = Space::dict(
                 {{"lights", Space::multi_binary(3)}, {"wind", Space::box(-1, 1, {1})}}),
             .action = leans ? Space::tuple({Space::discrete(3), Space::box(-2, 2, {1})})
                             : Space::discrete(3),
             .masked = true,
             .symmetries = {{.observation = {2, 1, 0, 3},
                             .action = leans ? std::vector{2, 1, 0, 3} : std::vector{2, 1, 0},
                             .negated_observation = {3},
                             .negated_action = leans ? std::vector{3} : std::vector<int>()}}}),
        side_(is_mirrored ? -1 : 1) {}

  void reset() override {}
  Outcome step(Action action) override {
    const double lean = action.size() > 1 ? std::abs(action[1] - side_) : 0;
    return {.reward = (action[0] == 1 - side_ ? 1 : 0) - lean, .terminated = true};
  }
  void observe(ObservationWriter out) const override {
    out["lights"].set({side_ > 0, false, side_ < 0});
    out["wind"].set({0.5 * side_});
    out.set_mask({side_ > 0, true, side_ < 0});
  }
  bool persist(const Archive& /*archive*/) override { return true; }

 private:
  int side_;
};

double return_in_the_mirror(Learner& learner) {
  auto envs = vectorize<Lopsided>(8);
  train(learner, envs, {.steps = 8'000});
  auto mirrored = vectorize<Lopsided>(1, {}, true);
  CHECK(evaluate(learner.policy(), envs).mean > 0.7);
  return evaluate(learner.policy(), mirrored).mean;
}

EnvSpec spec_with(const Space& observation, const Space& action, const Symmetry& symmetry) {
  return Env::Spec{.observation = observation, .action = action, .symmetries = {symmetry}};
}

}  // namespace

TEST_CASE("with a symmetry, every learner plays the side that it has never seen") {
  const bool uses = GENERATE(true, false);
  CAPTURE(uses);
  const EnvSpec spec = vectorize<Lopsided>(8).spec();
  PPO ppo(spec, {.learning_rate = 3e-3,
                 .n_steps = 16,
                 .n_epochs = 4,
                 .hidden = {16},
                 .normalize_observations = false,
                 .use_symmetries = uses});
  A2C a2c(spec, {.learning_rate = 5e-3,
                 .n_steps = 2,
                 .hidden = {16},
                 .normalize_observations = false,
                 .use_symmetries = uses});
  CHECK((return_in_the_mirror(ppo) > 0.7) == uses);
  CHECK((return_in_the_mirror(a2c) > 0.7) == uses);

  auto envs = vectorize<Lopsided>(8, {}, false, false);
  auto mirrored = vectorize<Lopsided>(1, {}, true, false);
  DQN dqn(envs.spec(),
          {.learning_starts = 0, .batch_size = 16, .use_symmetries = uses, .munchausen = 0});
  train(dqn, envs, {.steps = 1'000});
  const auto q = dqn.policy().outputs(mirrored.batch(), 0);
  CHECK((std::abs(q[2] - 1) < 0.05 && std::abs(q[1]) < 0.05) == uses);
}

TEST_CASE("symmetries combine, and move an action with its mask and its observation") {
  // Two hands of three fingers: one symmetry swaps the hands, and one turns the first round.
  EnvSpec spec = spec_with(Space::multi_binary(6), Space::multi_discrete({3, 3}),
                           {.observation = {3, 4, 5, 0, 1, 2}, .action = {3, 4, 5, 0, 1, 2}});
  spec.symmetries.push_back({.observation = {1, 2, 0, 3, 4, 5}, .action = {1, 2, 0, 3, 4, 5}});
  Rng rng(0);
  const QPolicy policy(spec, {}, rng);
  RandomSymmetry symmetry(policy, 0);
  Observations seen(spec.agents[0].observation, 1, 6);
  const ObservationWriter row(seen, 0);
  std::set<std::array<float, 2>> results;
  for (int stream = 0; stream < 50; ++stream) {
    std::array action{0.0F, 1.0F};
    row.set({1, 0, 0, 0, 1, 0});
    row.set_mask(row.as<int>());
    symmetry.draw({.symmetries = true, .seed = 3}, stream);
    symmetry.move_observation(row);
    symmetry.move_mask(row.mask());
    symmetry.move_action(action);
    REQUIRE(std::ranges::equal(row.mask(), row.as<int>()));
    REQUIRE(row.mask()[static_cast<int>(action[0])] + row.mask()[3 + static_cast<int>(action[1])] ==
            2);
    results.insert(action);
  }
  CHECK(results == std::set<std::array<float, 2>>{{0, 1}, {1, 0}, {2, 1}, {0, 0}});
}

TEST_CASE("a run with symmetries resumes exactly") {
  const auto check = [&]<class Algorithm>(Algorithm first) {
    auto envs = vectorize<Lopsided>(8, {}, false, false);
    train(first, envs, {.steps = 200});
    const SavedFile halfway = saved_run(first, &envs);
    train(first, envs, {.steps = 200});
    Algorithm later(EnvSpec::from_json(envs.spec().to_json()), first.options());
    resume(halfway, later, &envs);
    train(later, envs, {.steps = 200});
    CHECK(later.policy().parameters() == first.policy().parameters());
  };
  const EnvSpec spec = vectorize<Lopsided>(8, {}, false, false).spec();
  check(PPO(spec, {.n_steps = 8, .n_epochs = 2, .hidden = {8}, .threads = 2}));
  check(DQN(spec, {.learning_starts = 0, .batch_size = 32, .hidden = {8}, .threads = 2}));
}

TEST_CASE("a symmetry that leads out of the spaces is refused") {
  const Space pair = Space::box(-1, 1, {2});
  const Space choice = Space::discrete(2);
  const auto refuses = [](const EnvSpec& spec, const char* why) {
    CHECK_THROWS_WITH(spec.check(), has(why));
  };
  refuses(spec_with(pair, choice, {.observation = {0, 0}}), "each number from 0 to 1 once");
  refuses(spec_with(pair, choice, {.action = {1, 0, 2}}), "each number from 0 to 1 once");
  refuses(spec_with(pair, choice, {.negated_observation = {2}}), "distinct numbers below 2");
  refuses(spec_with(pair, choice, {.negated_action = {0}}), "negates index 0 of the action");
  refuses(spec_with(pair, Space::box(0, 1, {1}), {.negated_action = {0}}), "other values");
  refuses(spec_with(Space::multi_discrete({2, 3}), choice, {.observation = {1, 0}}),
          "other values");
  refuses(spec_with(Space::box(0, 9, {1}, DType::uint8), choice, {.negated_observation = {0}}),
          "other values");
  refuses(spec_with(pair, Space::multi_binary(2), {.action = {0, 2, 1, 3}}), "together");
}

TEST_CASE("symmetries are refused beside what they cannot rearrange") {
  const EnvSpec spec = Lopsided().spec();
  CHECK_THROWS_WITH(PPO(spec, {.memory = Cell::gru}), has("a memory over steps"));
  CHECK_THROWS_WITH(PPO(spec, {.target_kl = 0.02F}), has("'use_symmetries'"));
  CHECK_THROWS_WITH(wrap(std::make_shared<Lopsided>(), {.frame_stack = 2}), has("symmetries"));
  EnvSpec with_state = spec;
  with_state.state = Space::discrete(2);
  CHECK_THROWS_WITH(A2C(with_state, {.central_critic = true}), has("central critic"));
  PPO without(spec, {.use_symmetries = false});
  CHECK_THROWS_WITH(without.set_options({{"use_symmetries", true}}), has("when a file is loaded"));
}

}  // namespace canter::test
