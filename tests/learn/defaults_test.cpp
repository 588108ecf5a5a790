// The defaults that follow from the spaces, and from what a run has seen.

#include "support.hpp"

namespace canter::test {
namespace {

EnvSpec spec_with(const Space& action) { return Counter(3, true, action).spec(); }

float step_size_after(PPO& ppo, VecEnv& envs, std::int64_t steps) {
  return static_cast<float>(*train(ppo, envs, {.steps = steps}).find("learning_rate"));
}

/// It fills in only what PPO's options had in the first release.
class OwnPPO final : public Driver<PPOOptions, ActorCritic, Rollouts> {
 public:
  explicit OwnPPO(const EnvSpec& spec)
      : Driver("OwnPPO", spec, {.n_steps = 8, .batch_size = 8}, native_factory()) {}

 private:
  void update() override { source().whole(); }
};

}  // namespace

TEST_CASE("a learner of one's own that has PPO's options takes none of its rules") {
  auto envs = vectorize<Counter>(8, {}, 400, false);
  OwnPPO own(envs.spec());
  own.set_warning_handler({});
  const NamedNumbers report = train(own, envs, {.steps = 12'000});
  CHECK(!report.find("gamma"));
  CHECK(!report.find("curiosity"));
  CHECK(&own.policy() == &own.trained_policy());
}

TEST_CASE("a plain number that was not given is null in JSON, and reads as about its old default") {
  const Json unset = to_json(PPOOptions());
  for (const char* name : {"learning_rate", "gamma", "gae_lambda"}) CHECK(unset[name].is_null());
  CHECK_THAT(PPOOptions().gamma, near(0.99, 1e-6));
  CHECK(to_json(from_json(Json{{"gamma", nullptr}}, PPOOptions{.gamma = 0.5F})) == unset);
  CHECK(to_json(PPOOptions{.gamma = 0.99F})["gamma"] == 0.99);
  CHECK(to_json(A2COptions{.gae_lambda = 1})["gae_lambda"] == 1);
}

TEST_CASE("an option that is given at its old default is taken as it is") {
  const EnvSpec spec = spec_with(Space::box(-1, 1, {1}));
  const PPO usual(spec);
  CHECK(usual.options().desired_kl == 0.02F);
  CHECK(usual.options().max_gamma == 0.999F);

  const PPO given(spec, {.learning_rate = 3e-4, .gamma = 0.99F, .gae_lambda = 0.95F});
  CHECK(given.options().learning_rate(0) == 3e-4F);
  CHECK(given.options().desired_kl == 0);
  CHECK(given.options().batch_size == 64);
  CHECK(given.options().max_gamma == 0);
  CHECK(given.options().gae_lambda == 0.95F);
}

TEST_CASE("a schedule that starts from the default step size counts as given") {
  PPOOptions options;
  options.learning_rate = Schedule::linear(options.learning_rate.start, 0, 1000);
  const PPO ppo(Counter().spec(), options);
  CHECK_THAT(ppo.options().learning_rate(500), near(1.5e-4, 1e-9));
  CHECK(ppo.options().desired_kl == 0);
}

TEST_CASE("other tasks than simple ones have the plain presets' numbers") {
  const auto differences = [](const Learner& usual, const Learner& plain) {
    std::vector<std::string> paths;
    for (const Json& change : Json::diff(usual.describe()["options"], plain.describe()["options"]))
      paths.push_back(change["path"]);
    std::ranges::sort(paths);
    return paths;
  };
  const EnvSpec spec = GENERATE(tasks::Kart().spec(), tasks::Spread().spec(), TicTacToe().spec());
  std::vector<std::string> expected{"/normalize_actions"};
  if (spec.n_agents() == 1) expected.insert(expected.begin(), "/curiosity_after");
  CHECK(differences(PPO(spec), PPO(spec, presets::ppo_plain())) == expected);
  CHECK(differences(A2C(spec), A2C(spec, presets::a2c_plain())) == expected);
}

TEST_CASE("DQN looks one step ahead where all that it sees is one-hot") {
  const Space cell = Space::discrete(5);
  const Space angle = Space::box(-1, 1, {1});
  const auto n_steps = [](const Space& seen, const DQNOptions& options = {}) {
    const EnvSpec spec{
        .agents = {{.name = "agent", .observation = seen, .action = Space::discrete(2)}}};
    return *DQN(spec, options).options().n_steps;
  };
  CHECK(n_steps(cell) == 1);
  CHECK(n_steps(Space::tuple({cell, Space::multi_discrete({3, 4})})) == 1);
  CHECK(n_steps(cell, {.n_steps = 5}) == 5);
  CHECK(n_steps(angle) == 5);
  CHECK(n_steps(Space::tuple({cell, angle})) == 5);
}

TEST_CASE("A2C takes larger steps for choices than for ranges") {
  const auto [n_envs, rate] =
      GENERATE(std::pair(2, 1.25e-3F), std::pair(8, 2.5e-3F), std::pair(64, 2.5e-3F));
  const A2C choosing(vectorize<Counter>(n_envs).spec());
  CHECK(choosing.options().learning_rate(0) == rate);
  CHECK((*choosing.options().ent_coef)(0) > 0);
  const A2C steering(spec_with(Space::box(-1, 1, {1})));
  CHECK(steering.options().learning_rate(0) == 7e-4F);
  CHECK((*steering.options().ent_coef)(0) == 0);
}

TEST_CASE("the more ranges an action has, the less noise is in each, and the shorter the trace") {
  const auto [ranges, deviation, lambda] = GENERATE(
      std::tuple(1, 1.0, 0.98), std::tuple(3, std::sqrt(2.0 / 3), 0.975), std::tuple(8, 0.5, 0.95));
  PPO ppo(spec_with(Space::box(-7, 7, {ranges})));
  CHECK_THAT(ppo.policy().parameters().at("log_std.value.bias").number(0, 0),
             near(std::log(deviation)));
  CHECK_THAT(ppo.options().gae_lambda, near(lambda));
}

TEST_CASE(
    "the actor's step shrinks until the divergence is as desired, and a checkpoint keeps it") {
  auto envs = vectorize<tasks::Pendulum>(8);
  PPO ppo(envs.spec(), {.learning_rate = 1e-2, .hidden = {16}, .desired_kl = 1e-3F});
  CHECK(step_size_after(ppo, envs, 20 * 2048) < 5e-3F);
  double kl = 0;
  for (int update = 0; update < 20; ++update)
    kl += *train(ppo, envs, {.steps = 2048}).find("approx_kl") / 20;
  CHECK_THAT(kl, near(1e-3, 3e-4));

  const Folder folder;
  checkpoint(folder / "run", ppo, envs);
  auto other_envs = vectorize<tasks::Pendulum>(8);
  PPO loaded = load<PPO>(folder / "run", other_envs);
  CHECK(step_size_after(loaded, other_envs, 2048) == step_size_after(ppo, envs, 2048));

  ppo.set_options({{"desired_kl", 0}});
  CHECK(step_size_after(ppo, envs, 2048) == 1e-2F);
}

TEST_CASE("the step never grows past the learning rate") {
  auto envs = vectorize<tasks::CartPole>(8);
  PPO ppo(envs.spec(), {.learning_rate = 1e-5, .hidden = {8}, .desired_kl = 0.5F});
  CHECK(step_size_after(ppo, envs, 4096) == 1e-5F);
}

TEST_CASE("a desired divergence is refused beside a random shift, and is then no default") {
  const EnvSpec spec = tasks::Kart().spec();
  CHECK_THROWS_WITH(PPO(spec, {.random_shift = 2, .desired_kl = 0.02F}),
                    has("'desired_kl' cannot tell"));
  CHECK(PPO(spec, {.random_shift = 2}).options().desired_kl == 0);
}

TEST_CASE("the discount follows the length of episodes that only time ends") {
  const auto [length, gamma] =
      GENERATE(std::pair(20, 0.99), std::pair(400, 0.9975), std::pair(1500, 0.999));
  auto envs = vectorize<Counter>(1, {}, length, false);
  PPO ppo(envs.spec(), {.n_epochs = 1, .hidden = {4}});
  CHECK_THAT(*train(ppo, envs, {.steps = 2048}).find("gamma"), near(gamma, 1e-6));
}

TEST_CASE("where the agent has a say in an episode's length, the discount stays") {
  auto envs = vectorize<tasks::CartPole>(8);
  PPO ppo(envs.spec());
  const NamedNumbers report = train(ppo, envs, {.steps = 30'000});
  REQUIRE(report.find("length") > 100);
  CHECK(report.find("gamma") == 0.99F);

  // Nor does it rise for a policy that has since become too good to fail.
  auto endless = vectorize<Counter>(1, {}, 400, false);
  auto mortal = vectorize<Counter>(1, {}, 3, true);
  PPO first(mortal.spec(), {.n_epochs = 1, .hidden = {4}});
  train(first, mortal, {.steps = 2048});
  PPO second(endless.spec(), {.n_epochs = 1, .hidden = {4}});
  copy_policy(first.policy(), second);
  CHECK(train(second, endless, {.steps = 2048}).find("gamma") == 0.99F);
}

TEST_CASE("a highest discount that is under the discount is warned of") {
  PPO ppo(Counter().spec());
  std::string warned;
  ppo.set_warning_handler([&](const std::string& message) { warned = message; });
  ppo.set_options({{"max_gamma", 0.9}});
  CHECK(warned == "option 'max_gamma' has no effect unless it is over gamma");
}

TEST_CASE("values are learned with the discount that has risen") {
  auto envs = vectorize<Counter>(1, {}, 4, true);
  PPO ppo(envs.spec(), {.n_steps = 64, .gamma = 0, .hidden = {16}, .max_gamma = 0.5F});
  train(ppo, envs, {.steps = 20'000});
  CHECK_THAT(ppo.policy().value(envs.batch(), 0), near(1 + 0.5 + 0.25 + 0.125, 0.05));
}

}  // namespace canter::test
