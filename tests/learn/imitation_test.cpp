#include <set>

#include "support.hpp"

namespace canter::test {
namespace {

/// Pays the number that is chosen, for two steps.
struct PaysItsChoice final : Counter {
  PaysItsChoice() : Counter(2, true, Space::discrete(3)) {}
  Outcome step(Action action) override {
    return {.reward = 1.0 * action.choice(), .terminated = Counter::step(action).terminated};
  }
};

struct ChoosesOne final : Policy {
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) actions.set(row, 1);
  }
};

/// Of the whole episodes among the learner's own transitions, by whether they are imitated.
std::map<bool, std::set<int>> own_returns(const TransitionStore& store) {
  std::map<bool, std::set<int>> returns;
  for (int slot = store.demonstrations(); slot < store.size(); ++slot) {
    if (store.next(slot) < 0) continue;
    REQUIRE(store.is_imitated(slot) == store.is_imitated(store.next(slot)));
    returns[store.is_imitated(slot)].insert(store.action(slot) + store.action(store.next(slot)));
  }
  return returns;
}

}  // namespace

TEST_CASE("an expert's slips are played and marked, and kept in a file") {
  auto envs = vectorize<PaysItsChoice>(4);
  ChoosesOne expert;
  const Folder folder;
  demonstrate(expert, envs, {.episodes = 500}, 0.3).save(folder / "shown");
  int slips = 0;
  for (const Trajectory& episode : Demonstrations::load(folder / "shown").episodes()) {
    for (int step = 0; step < 2; ++step) {
      const int choice = episode.action(step).choice();
      REQUIRE(episode.reward(step) == choice);
      REQUIRE(std::ranges::count(episode.slips, step) == (choice == 1 ? 0 : 1));
    }
    slips += static_cast<int>(episode.slips.size());
  }
  CHECK_THAT(slips, near(200, 50));
  CHECK_THROWS_WITH(demonstrate(expert, envs, {}, 1), has("slip_rate"));
}

TEST_CASE("a slip is learned from, and not imitated") {
  const bool is_marked = GENERATE(true, false);
  const auto env = std::make_shared<PaysItsChoice>();
  std::vector<Trace> traces(4, {.actions = {0, 2}});
  for (Trace& trace : traces) trace.slips.assign(is_marked ? 1 : 0, 0);
  traces.push_back({.actions = {2, 2}});
  auto envs = vectorize<PaysItsChoice>(1);
  DQfD dqfd(envs.spec(), replay_traces(env, traces),
            {.learning_rate = 3e-3,
             .batch_size = 16,
             .gamma = 1,
             .target_update_interval = 20,
             .margin_coef = 10,
             .pretrain_updates = 1000,
             .hidden = {16}});
  dqfd.catch_up();
  const auto q = dqfd.policy().outputs(envs.batch(), 0);
  CHECK((q[2] > q[0]) == is_marked);
  if (is_marked) CHECK_THAT(q[0], near(2, 0.2));
  traces[0].slips = {2};
  CHECK_THROWS_WITH(replay_traces(env, traces), has("no slip at step 2"));
}

TEST_CASE("only the best of a learner's episodes are imitated, and none worse than was shown") {
  auto envs = vectorize<PaysItsChoice>(2);
  DQNOptions options{.buffer_size = 301,
                     .learning_starts = 1'000'000,
                     .epsilon = 1,
                     .hidden = {4},
                     .diagnose = false};
  options.pretrain_updates = 0;
  const auto imitated_after = [&](std::vector<Trace> shown) {
    DQN dqn(envs.spec(), options);
    if (!shown.empty())
      dqn.add_demonstrations(replay_traces(std::make_shared<PaysItsChoice>(), shown));
    train(dqn, envs, {.steps = 2000});
    return own_returns(dqn.transitions())[true];
  };
  options.self_imitation = 0.2F;  // a ninth of the returns are over 3, and a third over 2
  CHECK(imitated_after({}) == std::set{3, 4});
  CHECK(imitated_after({{.actions = {2, 2}}}) == std::set{4});
  options.self_imitation = 0;
  CHECK(imitated_after({}).empty());
}

TEST_CASE("an episode that ties with most others is not among the best") {
  BestEpisodes best(Counter().spec());
  for (int episode = 1; episode < 300; ++episode) {
    const double reward = episode % 30 == 0 ? 1 : episode % 7 == 0 ? -1 : 0;
    best.begin_episode(0);
    REQUIRE(best.ends_one({.row = 0, .reward = reward, .ending = Ending::terminated}, 0.1F) ==
            (reward > 0));
  }
}

TEST_CASE("a promoted slot is drawn as a demonstration until it is taken") {
  UniformReplay buffer(1.0F);
  for (int slot = 0; slot < 40; ++slot)
    buffer.add({.slot = slot, .agent = 0, .reward = 0, .is_demonstration = slot < 2});
  for (const int slot : {7, 8, 33}) buffer.promote(slot);
  buffer.add({.slot = 7, .agent = 0, .reward = 0, .is_demonstration = false});
  Rng rng(0);
  std::vector<int> slots(100);
  std::vector<float> weights(100);
  buffer.sample({.rng = rng, .steps = 0, .slots = slots, .weights = weights});
  CHECK(std::set(slots.begin(), slots.end()) == std::set{0, 1, 8, 33});
}

TEST_CASE("a run that imitates itself resumes exactly") {
  DQNOptions options = GENERATE(DQNOptions{.demo_share = 0.5F}, DQNOptions{.prioritized = true},
                                DQNOptions{.memory = Cell::gru});
  options.buffer_size = 101;
  options.learning_starts = 0;
  options.batch_size = 16;
  options.hidden = {8};
  options.self_imitation = 0.3F;
  auto envs = vectorize<PaysItsChoice>(3);
  DQN first(envs.spec(), options);
  train(first, envs, {.steps = 303});
  const SavedFile halfway = saved_run(first, &envs);
  train(first, envs, {.steps = 303});
  CHECK(first.metrics().find("margin_loss").has_value());
  DQN later(envs.spec(), options);
  resume(halfway, later, &envs);
  train(later, envs, {.steps = 303});
  CHECK(later.policy().parameters() == first.policy().parameters());
}

}  // namespace canter::test
