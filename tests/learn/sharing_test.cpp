#include <catch2/catch_template_test_macros.hpp>

#include "learn/merge_groups.hpp"
#include "support.hpp"

namespace canter::test {

namespace {

/// One step, in which each agent earns 1 for its own secret action. All see the same, but an agent
/// with a negative secret has other spaces. The state, if any, is a coin that doubles the rewards.
class Secrets final : public MultiAgentEnv {
 public:
  explicit Secrets(std::vector<int> secrets, bool with_state = false)
      : MultiAgentEnv(spec_for(secrets, with_state)), secrets_(std::move(secrets)) {}

  void reset() override { coin_ = spec().state ? rng().below(2) : 0; }
  void step(JointAction actions, std::span<Outcome> outcomes) override {
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      const bool right = actions[agent].choice() == std::abs(secrets_[agent]);
      outcomes[agent] = {.reward = right ? 1.0 + coin_ : 0.0, .terminated = true};
    }
  }
  void observe(int /*agent*/, ObservationWriter out) const override { out.values() = 1; }
  void observe_state(ObservationWriter out) const override { out.set({coin_}); }
  bool persist(const Archive& archive) override {
    archive("coin", coin_);
    return true;
  }

 private:
  static EnvSpec spec_for(const std::vector<int>& secrets, bool with_state) {
    EnvSpec spec;
    if (with_state) spec.state = Space::discrete(2);
    for (const int secret : secrets) {
      spec.agents.push_back({.name = fmt::format("agent_{}", spec.agents.size()),
                             .observation = Space::box(0, 1, {secret < 0 ? 2 : 1}),
                             .action = Space::discrete(secret < 0 ? 4 : 3)});
    }
    return spec;
  }

  std::vector<int> secrets_;
  int coin_ = 0;
};

using Groups = std::vector<int>;

Groups groups_of(const ActorCritic& policy) {
  return {policy.groups().begin(), policy.groups().end()};
}

Groups found_groups(const Groups& secrets, A2COptions options = {}) {
  auto envs = vectorize<Secrets>(8, {}, secrets);
  options.sharing = Sharing::selective;
  options.sharing_warmup = 2000;
  options.sharing_freeze = true;
  A2C a2c(envs.spec(), options);
  train(a2c, envs, {.steps = 2000});
  CHECK((a2c.updates() == 0) == (secrets.size() > 1));  // a lone agent has no grouping to wait for
  CHECK(a2c.policy().embeddings().rows() == std::ssize(secrets));
  return groups_of(a2c.policy());
}

}  // namespace

TEMPLATE_TEST_CASE("each mode of sharing learns what it can, with unequal spaces", "", A2C, PPO) {
  const auto [sharing, groups, best] = GENERATE(table<Sharing, Groups, double>({
      {Sharing::none, {0, 1, 2, 3}, 4},
      {Sharing::full, {0, 1, 0, 0}, 3},
      {Sharing::full_with_id, {0, 1, 0, 0}, 4},
      {Sharing{7, 3, 5, 7}, {0, 1, 2, 0}, 4},
      {Sharing::selective, {0, 1, 2, 0}, 4},
  }));
  auto envs = vectorize<Secrets>(8, {}, Groups{0, -3, 2, 0});
  TestType learner(envs.spec(), {.learning_rate = 1e-3,
                                 .n_steps = 10,
                                 .ent_coef = 0.2,
                                 .hidden = {16},
                                 .sharing = sharing,
                                 .central_critic = GENERATE(false, true),
                                 .sharing_warmup = 800,
                                 .sharing_k = sharing.mode == Sharing::selective ? std::optional(2)
                                                                                 : std::nullopt});
  train(learner, envs, {.steps = 12'000});
  CHECK(groups_of(learner.policy()) == groups);
  CHECK(evaluate(learner.policy(), envs).mean == best);
}

TEST_CASE("selective sharing takes any k, and any number of agents") {
  const Groups secrets{2, 0, 2, 1, -1, -2, -1};
  CHECK(found_groups(secrets, {.sharing_k = 1}) == Groups{0, 0, 0, 0, 1, 1, 1});
  CHECK(found_groups(secrets, {.sharing_k = 7}) == Groups{0, 1, 2, 3, 4, 5, 6});
  CHECK(found_groups({1}) == Groups{0});
  CHECK(found_groups({1, 2}) == Groups{0, 1});
  CHECK(found_groups({1, 2}, presets::seps()) == Groups{0, 0});
  CHECK(found_groups({1, 2, 1}, {.sharing_criterion = SepsCriterion::davies_bouldin}) ==
        Groups{0, 1, 0});
}

TEST_CASE("agents that are all alike stay together, even where the decoder makes no error") {
  CHECK(found_groups({1, 1, 1, 1, 1}) == Groups(5, 0));
  CHECK(found_groups({2, 0, 2, 1, -1, -2, -1}) == Groups{0, 1, 0, 2, 3, 4, 3});
}

TEST_CASE("grouping waits for its delay, repeats, and can start new networks") {
  const bool restart = GENERATE(false, true);
  auto envs = vectorize<Secrets>(8, {}, Groups{0, 1});
  A2C a2c(envs.spec(), {.learning_rate = 0,
                        .sharing = Sharing::selective,
                        .sharing_warmup = 400,
                        .sharing_delay = 80,
                        .sharing_repeat = 200,
                        .sharing_k = 2,
                        .sharing_restart = restart,
                        .sharing_capacity = 100});
  const Tensor shared = a2c.policy().parameters()["actor.hidden.0.weight"];
  std::vector<std::int64_t> grouped_at;
  Tensor last = a2c.policy().embeddings();
  train(a2c, envs, {.steps = 1700}, Every(8, [&](Run& run) {
          if (std::exchange(last, a2c.policy().embeddings()) != a2c.policy().embeddings())
            grouped_at.push_back(run.steps());
        }));
  CHECK(grouped_at == std::vector<std::int64_t>{480, 1080, 1680});
  CHECK((a2c.policy().parameters()["1.actor.hidden.0.weight"] == shared) == !restart);
}

TEST_CASE("selective sharing resumes exactly, before and after it groups") {
  const A2COptions options{.hidden = {8},
                           .sharing = Sharing::selective,
                           .central_critic = true,
                           .sharing_warmup = 600,
                           .sharing_k = 2,
                           .sharing_capacity = 500,
                           .sharing_epochs = 1};
  const auto make = [] {
    return vectorize<tasks::Spread>(3, {}, tasks::SpreadOptions{.sizes = {2, 2}});
  };
  auto envs = make();
  A2C straight(envs.spec(), options);
  train(straight, envs, {.steps = 1000});

  const int n = GENERATE(337, 733);
  const Folder folder;
  auto other_envs = make();
  A2C first(envs.spec(), options);
  train(first, other_envs, {.steps = n});
  checkpoint(folder / "run", first, other_envs);
  auto later = load<A2C>(folder / "run", other_envs);
  train(later, other_envs, {.steps = 1000 - n});
  CHECK(later.policy().n_groups() == 2);
  CHECK(later.policy().parameters() == straight.policy().parameters());

  later.save(folder / "policy");
  auto loaded = load<A2C>(folder / "policy");
  train(loaded, other_envs, {.steps = 1000});  // it has its groups, so it does not group again
  CHECK(loaded.policy().embeddings() == straight.policy().embeddings());
}

TEST_CASE("a central critic reads the state") {
  auto envs = vectorize<Secrets>(8, {}, Groups{1, 1}, true);
  PPO ppo(envs.spec(),
          {.learning_rate = 3e-3, .n_steps = 16, .hidden = {16}, .central_critic = true});
  train(ppo, envs, {.steps = 4000});
  Batch batch(envs.spec());
  batch.request_action(0).set({1});
  for (const int coin : {0, 1}) {
    batch.write_state(0).set({coin});
    CHECK_THAT(ppo.policy().value(batch, 0), near(1 + coin, 0.1));
  }
}

TEST_CASE("absent rows change no gradient") {
  // A third agent that never arrives has rows in the batch, and must leave no trace.
  const auto weights = [](const std::vector<Lives::Life>& lives, float garbage) {
    const EnvSpec spec = Lives(lives).spec();
    auto envs = vectorize<Lives>(1, {}, lives);
    A2C a2c(spec, {.sharing = Sharing::full});
    const auto spoil = [&](Batch batch) {
      for (int row = 0; row < batch.rows(); ++row) {
        if (batch.must_act(row)) continue;
        // NOLINTNEXTLINE(*-const-cast): the batch is this function's own copy
        const_cast<Observations&>(batch.observation(row).table()).arrays[0].matrix().row(row) =
            garbage;
      }
      return batch;
    };
    for (int step = 0; step < 20; ++step)
      a2c.observe(spoil(envs.step(a2c.act(spoil(envs.batch())))));
    return a2c.policy().parameters();
  };
  const std::vector<Lives::Life> lives{{0, 5}, {0, 2}, {99, 1}};
  CHECK(weights(lives, 0) == weights(lives, NAN));
}

TEST_CASE("sharing that makes no sense is refused") {
  const EnvSpec spec = Secrets({0, -1, 0}).spec();
  CHECK_THROWS_WITH(A2C(spec, {.sharing = Sharing{0, 0, 1}}),
                    has("'agent_0' and 'agent_1' cannot share networks"));
  CHECK_THROWS_WITH(A2C(spec, {.sharing = Sharing{0, 1}}),
                    has("each of the 3 agents, but it lists 2"));
  CHECK_THROWS_WITH(A2C(spec, {.sharing = Sharing::selective, .sharing_k = 4}),
                    has("only 3 agents"));
  CHECK_THROWS_WITH(A2C(spec, {.sharing_k = 2}), has("is for selective sharing"));
  CHECK_THROWS_WITH(A2C(Counter().spec(), {.central_critic = true}), has("nothing to read"));
  CHECK_THROWS_WITH(A2C(TicTacToe().spec(), {.central_critic = true}), has("nothing to read"));
}

TEST_CASE("a reservoir keeps a uniform sample") {
  Rng rng(0);
  Reservoir reservoir(1000, 1);
  for (int i = 0; i < 100'000; ++i) {
    if (const auto kept = reservoir.offer(rng)) (*kept)[0] = static_cast<float>(i);
  }
  CHECK(reservoir.rows().rows() == 1000);
  CHECK_THAT(reservoir.rows().vector().mean(), near(50'000, 3000));
}

TEST_CASE("groups that serve each other are merged, as far as the slack allows") {
  const std::array kinds{0.0, 5.0, 0.1, 5.2, 0.1, double{NAN}};  // nothing is known of the last
  const auto merged = [&](double slack) {
    std::vector labels{0, 1, 2, 3, 2, 4};
    merge_groups(labels, slack, [&](int group, int other) {
      double error = 0;
      for (std::size_t agent = 0; agent < labels.size(); ++agent)
        error += labels[agent] == group ? std::abs(kinds[agent] - kinds[other]) : 0;
      return error;
    });
    return labels;
  };
  CHECK(merged(0.05) == std::vector{0, 1, 2, 3, 2, 4});
  CHECK(merged(0.25) == std::vector{2, 1, 2, 3, 2, 4});
  CHECK(merged(1) == std::vector{2, 3, 2, 3, 2, 4});
}

}  // namespace canter::test
