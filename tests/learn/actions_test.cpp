#include "support.hpp"

namespace canter::test {

TEST_CASE("a layout lists the parts depth first, and samples the choices before the ranges") {
  const Space arm = Space::tuple({Space::box(-1, 1, {2}), Space::multi_binary(1)});
  const ActionLayout layout(Space::dict({{"gear", Space::discrete(3, -1)}, {"arm", arm}}));
  const auto each = [&](auto member) {
    std::vector<double> values;
    for (const ActionLayout::Part& part : layout.parts())
      values.push_back(static_cast<double>(part.*member));
    return values;
  };
  CHECK(each(&ActionLayout::Part::count) == std::vector<double>{0, 0, 2, 3});
  CHECK(each(&ActionLayout::Part::low) == std::vector<double>{-1, -1, 0, -1});
  CHECK(each(&ActionLayout::Part::column) == std::vector<double>{2, 3, 0, 1});
  CHECK(each(&ActionLayout::Part::output) == std::vector<double>{5, 6, 0, 2});
  CHECK(layout.dtype() == DType::float64);
  CHECK(ActionLayout(Space::tuple({Space::discrete(2), Space::multi_binary(2)})).dtype() ==
        DType::int32);

  Actions actions(Counter(3, true, layout.space()).spec());
  actions.set(0, {0.5, -0.25, 1.0, -1.0});
  CHECK(actions[0]["gear"].choice() == -1);
  CHECK(actions[0]["arm.0"].values()[1] == -0.25F);
  CHECK(actions[0]["arm.1"].choices() == std::vector{1});
  CHECK_THROWS_WITH(actions[0]["leg"], has("has no entry 'leg'"));

  const auto check = [&](std::initializer_list<double> action, std::vector<std::uint8_t> mask) {
    actions.set(0, action);
    check_action(layout, actions[0], mask, [] { return "here"; });
  };
  check({5, 5, 0, 1}, {1, 0, 0, 0, 1});
  CHECK_THROWS_WITH(check({0, 0, 0, 0}, {1, 0, 1, 0, 1}), has("holds 0, which its mask forbids"));
  CHECK_THROWS_WITH(check({0, 0, 0.5, 0}, {}), has("holds 0.5, which is outside Dict("));
}

TEST_CASE("a mixed distribution is the product of its two kinds") {
  Rng rng;
  const std::array counts{3, 2};
  const Matrix outputs = random_matrix(4, 7, rng);
  const Vector log_stds = vector({0.1F, -0.4F});
  MixedDistribution mixed(counts, 2);
  Categorical choices(counts);
  Gaussian ranges;
  mixed.set(outputs, {}, log_stds);
  choices.set(outputs.leftCols(5));
  ranges.set(outputs.rightCols(2), log_stds);

  Matrix actions(4, 4);
  mixed.sample(rng, actions);
  Vector whole(4), first(4), second(4);
  mixed.log_probs(actions, whole);
  choices.log_probs(Matrix(actions.leftCols(2)), first);
  ranges.log_probs(Matrix(actions.rightCols(2)), second);
  CHECK(whole.isApprox(first + second));
  CHECK_THAT(mixed.entropy(), near(choices.entropy() + ranges.entropy()));

  // Against finite differences of  sum(log p) + entropy / 2.
  Matrix gradients(4, 7);
  Vector std_gradients(2);
  mixed.backward(actions, Vector::Ones(4), 0.5F, gradients, {std_gradients.data(), 2});
  const auto objective = [&](Index column, float step) {
    Matrix moved = outputs;
    moved(1, column) += step;
    mixed.set(moved, {}, log_stds);
    mixed.log_probs(actions, whole);
    return whole.sum() + mixed.entropy() / 2;
  };
  for (Index i = 0; i < 7; ++i)
    CHECK_THAT(gradients(1, i), near((objective(i, 0.01F) - objective(i, -0.01F)) / 0.02, 2e-3));
}

TEST_CASE("PPO drives with a choice, an amount in real units and a switch") {
  class Lathe final : public Env {
   public:
    Lathe()
        : Env({.observation = Space::discrete(3),
               .action = Space::dict({{"tool", Space::discrete(4)},
                                      {"rpm", Space::box(1000, 5000, {1})},
                                      {"coolant", Space::multi_binary(1)}}),
               .masked = true}) {}
    void reset() override { metal_ = rng().below(3); }
    Outcome step(Action action) override {
      const double miss = std::abs(action["rpm"][0] - (2000 + 1000 * metal_)) / 2000;
      return {.reward = (action["tool"].choice() == metal_ ? 1 : 0) +
                        (action["coolant"].choice() == metal_ % 2 ? 1 : 0) - miss,
              .terminated = true};
    }
    void observe(ObservationWriter out) const override {
      out.set({metal_});
      out.set_mask({true, true, true, true, true, false});
    }

   private:
    int metal_ = 0;
  };
  Lathe lathe;
  check_env(lathe);
  auto envs = vectorize<Lathe>(8);
  PPO ppo(envs.spec(), {.n_steps = 64});
  train(ppo, envs, {.steps = 15'000});
  CHECK(evaluate(ppo.policy(), envs).mean > 1.9);
  ppo.update_from(record(ppo.policy(), envs));
  CHECK(ppo.metrics()["approx_kl"] < 0.5);
  CHECK_THROWS_WITH(DQN(envs.spec()), has("need discrete actions, with no Box"));
}

TEST_CASE("branches share one target, which is the mean of their best values") {
  // Two steps of reward 1, so with gamma 1/2 every branch's first value is 1.5.
  auto envs = vectorize<Counter>(4, {}, 2, true, Space::multi_discrete({3, 2}));
  DQN dqn(envs.spec(), {.learning_starts = 0,
                        .batch_size = 32,
                        .gamma = 0.5F,
                        .epsilon = 1,
                        .hidden = {16},
                        .dueling = GENERATE(false, true)});
  train(dqn, envs, {.steps = 2000});
  for (const float q : dqn.policy().outputs(envs.batch(), 0)) CHECK_THAT(q, near(1.5, 0.03));
  CHECK_THAT(dqn.policy().value(envs.batch(), 0), near(1.5, 0.03));
}

}  // namespace canter::test
