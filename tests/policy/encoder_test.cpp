#include "support.hpp"

namespace canter::test {

TEST_CASE("each kind of field is encoded as it should be, in any key order") {
  std::vector<Space::Entry> entries{{"a", Space::discrete(3, 5)},
                                    {"b", Space::multi_binary(2)},
                                    {"c", Space::box(0, 255, {2}, DType::uint8)},
                                    {"d", Space::box(0, 1, {1}, DType::uint8)},
                                    {"e", Space::multi_discrete({2, 2})},
                                    {"f", Space::box(0, 1, {1})}};
  if (GENERATE(false, true)) std::ranges::reverse(entries);
  Observations table(Space::dict(entries), 1, 0);
  const ObservationWriter out(table, 0);
  out["a"].set({6});
  out["b"].set({1, 0});
  out["c"].set({255, 51});
  out["d"].set({1});
  out["e"].set({1, 0});
  out["f"].set({0.25});
  CHECK(table.arrays[2].dtype() == DType::uint8);

  Encoder encoder(table.space, {.normalize = true});
  encoder.track({table, 0});
  encoder.refresh();
  Vector features(encoder.width());
  encoder.encode({table, 0}, features.data());
  CHECK(features.isApprox(vector({0, 1, 0, 1, 0, 1, 0.2F, 1, 0, 1, 1, 0, 0.25})));
}

TEST_CASE("the normaliser is saved with the policy, and evaluation leaves it alone") {
  auto envs = vectorize<Counter>(2);
  PPO ppo(envs.spec());
  Batch batch(envs.spec());
  batch.request_action(0).set({8});
  batch.request_action(1).set({12});
  ppo.act(batch);  // the mean is now 10, and the variance 4
  evaluate(ppo.policy(), envs);

  const Folder folder;
  ppo.save(folder / "policy");
  const auto loaded = load_policy(folder / "policy");
  batch.request_action(0).set({14});
  float feature = 0;
  dynamic_cast<ActorCritic&>(*loaded).features().encoder(0).encode(batch.observation(0), &feature);
  CHECK(feature == 2);
}

TEST_CASE("a policy refuses environments that it was not made for") {
  PPO ppo(tasks::CartPole().spec());
  auto pendulums = vectorize<tasks::Pendulum>(1);
  auto two = vectorize<tasks::CartPole>(2);
  CHECK_THROWS_WITH(evaluate(ppo.policy(), pendulums),
                    has("observes Box([4], float32) and acts in Discrete(2), but"));
  CHECK_THROWS_WITH(train(ppo, two, {}), has("made for 1 environments, not 2"));
  CHECK_NOTHROW(evaluate(ppo.policy(), two));
}

}  // namespace canter::test
