#include "support.hpp"

namespace canter::test {
namespace {

/// Plays random actions into a store.
struct Filler {
  Filler(EnvPool pool, int capacity)
      : envs(std::move(pool)), store(envs.spec(), capacity), actions(envs.spec()) {}

  void act() {
    const Batch& batch = envs.batch();
    RandomPolicy().act({.batch = batch, .rows = acting_rows(batch, rows), .rng = rng}, actions);
    store.act(batch, rows, actions);
  }
  void step() { store.observe(envs.step(actions), buffer); }
  void play(int steps) {
    for (int i = 0; i < steps; ++i) act(), step();
  }

  EnvPool envs;
  TransitionStore store;
  UniformReplay buffer;
  Actions actions;
  std::vector<int> rows;
  Rng rng;
};

struct Pays final : Counter {
  Pays(double first, double step, int length, bool terminates)
      : Counter(length, terminates), base(first), growth(step) {}
  Outcome step(Action action) override {
    return {.reward = base + growth * count, .terminated = Counter::step(action).terminated};
  }
  double base, growth;
};

/// Agents who act and end at random, and see noise or a still picture, with random masks.
class Noise final : public MultiAgentEnv {
 public:
  explicit Noise(Index side)
      : MultiAgentEnv(
            {.agents = {agent("a", side), agent("b", side), agent("c", 8)}, .masked = true}) {}
  void reset() override { draw(); }
  void step(JointAction /*actions*/, std::span<Outcome> outcomes) override {
    for (Outcome& outcome : outcomes)
      outcome = {.reward = 1.0 * rng().below(5),
                 .terminated = rng().below(20) == 0,
                 .truncated = rng().below(20) == 0};
    draw();
  }
  bool must_act(int agent) const override { return agent == 0 || (noise_ >> agent) % 2 == 0; }
  void observe(int agent, ObservationWriter out) const override {
    Rng pixels(noise_ % 3 == 0 ? 0 : noise_, agent);
    for (std::uint8_t& pixel : out.as<std::uint8_t>()) pixel = pixels.below(256);
    out.mask()[noise_ % 3] = 0;
  }

 private:
  static AgentSpec agent(const char* name, Index side) {
    return {.name = name,
            .observation = Space::box(0, 255, {side, side}, DType::uint8),
            .action = Space::discrete(3, 5)};
  }
  void draw() { noise_ = rng()(); }
  std::uint64_t noise_ = 0;
};

std::vector<int> flat(Observation seen) {
  std::vector<int> numbers(seen.as<std::uint8_t>().begin(), seen.as<std::uint8_t>().end());
  numbers.insert(numbers.end(), seen.mask().begin(), seen.mask().end());
  return numbers;
}

}  // namespace

TEST_CASE("an n-step target bootstraps after a truncation, and not after a termination") {
  const bool terminates = GENERATE(false, true);
  Filler filler(vectorize<Pays>(1, {}, 1, 1, 2, terminates), 10);
  filler.play(4);
  const auto [reward, discount, last, inner_discounts] = filler.store.window(0, 3, 0.5F);
  const std::array q{8.0F};
  CHECK(q_target(reward, discount, q, q, {}) == (terminates ? 2 : 4));
  CHECK(last == 1);
}

TEST_CASE("n-step sums never mix environments, and stop at the newest transition") {
  Filler filler(
      EnvPool({std::make_shared<Pays>(1, 0, 999, true), std::make_shared<Pays>(100, 0, 999, true)}),
      7);
  filler.play(10);  // slots 0 to 5 hold the last three steps, and 6 the one before of the second
  const auto sum = [&](int slot) { return filler.store.window(slot, 3, 0.5F).reward; };
  CHECK(std::array{sum(6), sum(0), sum(1)} == std::array{175.0F, 1.75F, 175.0F});
  CHECK(std::array{sum(2), sum(3), sum(4), sum(5)} == std::array{1.5F, 150.0F, 1.0F, 100.0F});
  CHECK(filler.store.window(5, 3, 0.5F).discount == 0.5F);
}

TEST_CASE("the store agrees with a naive list of episodes") {
  struct Step {
    int agent, action;
    std::vector<int> seen, next{};
    float reward = 0;
    bool terminated = false;
    Index follower = -1;
  };
  const int seed = GENERATE(range(0, 12));
  const int capacity = std::array{1, 5, 64}.at(seed % 3);
  Filler filler(vectorize_wrapped<Noise>(2, {.frame_stack = 4}, {.seed = seed}, 9), capacity);
  const EnvSpec spec = filler.envs.spec();
  std::vector<Step> all;
  std::vector<std::optional<Step>> open(spec.rows());
  std::vector<Index> previous(spec.rows(), -1);

  for (int time = 0; time < 150; ++time) {
    const Batch& batch = filler.envs.batch();
    filler.act();
    for (const int row : filler.rows)
      open[row] = Step{.agent = row % 3,
                       .action = filler.actions[row].choice() - 5,
                       .seen = flat(batch.observation(row))};
    if (time % 50 == 49) {  // it goes on from a saved copy
      NamedTensors saved;
      filler.store.persist(Archive::saving(saved));
      (filler.store = TransitionStore(spec, capacity)).persist(Archive::loading(saved));
    }
    filler.step();
    for (int row = 0; row < spec.rows(); ++row) {
      if (!open[row]) continue;
      open[row]->reward += batch.reward(row);
      if (!batch.ended(row) && !batch.must_act(row)) continue;
      Step& step = all.emplace_back(*std::exchange(open[row], std::nullopt));
      step.terminated = batch.terminated(row);
      step.next = flat(batch.observation(row, batch.ended(row) ? Moment::final : Moment::current));
      if (previous[row] >= 0) all[previous[row]].follower = std::ssize(all) - 1;
      previous[row] = batch.ended(row) ? -1 : std::ssize(all) - 1;
    }

    REQUIRE(filler.store.size() == std::min<Index>(capacity, std::ssize(all)));
    for (Index i = std::ssize(all) - filler.store.size(); i < std::ssize(all); ++i) {
      const auto slot = static_cast<int>(i % capacity);
      Index last = i;
      float reward = all[i].reward;
      float discount = 0.5F;
      for (int k = 1; k < 3 && all[last].follower >= 0; ++k, discount /= 2)
        reward += discount * all[last = all[last].follower].reward;
      const auto window = filler.store.window(slot, 3, 0.5F);
      Observations now(spec.agents[all[i].agent].observation, 1, 3);
      Observations later = now;
      filler.store.read(slot, {now, 0});
      filler.store.read_next(window.last, {later, 0});
      const bool agrees = filler.store.agent(slot) == all[i].agent &&
                          filler.store.action(slot) == all[i].action &&
                          flat({now, 0}) == all[i].seen && window.reward == reward &&
                          window.discount == (all[last].terminated ? 0 : discount) &&
                          (all[last].terminated || flat({later, 0}) == all[last].next);
      if (!agrees) FAIL("step " << time << ", transition " << i);
    }
  }
}

TEST_CASE("a transition of four 84 by 84 frames takes about 7.1 kB, however long the run") {
  Filler filler(vectorize_wrapped<tasks::Kart>(2, {.resize = {84, 84}, .frame_stack = 4}), 1000);
  filler.play(1500);
  CHECK(filler.store.bytes() / 1000 < 7300);
  CHECK_THROWS_WITH(TransitionStore(filler.envs.spec(), 1'000'000'000),
                    has("replay buffer") && has("GB"));
}

TEST_CASE("the sum tree draws by mass, keeps its sum, and never draws an empty slot") {
  SumTree tree;
  for (const Index slot : {0, 1, 2}) tree.set(slot, 1);
  CHECK(std::array{tree.find(0.5), tree.find(1.5), tree.find(2.5)} ==
        std::array<Index, 3>{0, 1, 2});
  CHECK(tree.find(3.1) == 2);

  Rng rng;
  int empty = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    tree.set(rng.below(1000), i % 3 == 0 ? 0 : std::exp(rng.uniform(-20, 20)));
    empty += tree[tree.find(i % 2 == 0 ? tree.total() : rng.uniform(0, tree.total()))] == 0 ? 1 : 0;
  }
  CHECK(empty == 0);
  CHECK_THAT(std::accumulate(tree.leaves().begin(), tree.leaves().end(), 0.0) / tree.total(),
             near(1, 1e-9));
}

TEST_CASE("both ways of mixing draw what they should") {
  UniformReplay uniform(0.25F);
  PrioritizedReplay prioritized({.alpha = 0.5, .beta = 1, .epsilon = 1, .demo_epsilon = 9});
  for (int slot = 0; slot < 3; ++slot) {
    const ReplayBuffer::Added added{
        .slot = slot, .agent = 0, .reward = 0, .is_demonstration = slot == 0};
    uniform.add(added);
    prioritized.add(added);
  }
  Rng rng;
  std::vector<int> slots(600);
  std::vector<float> weights(600, 1);
  uniform.sample({.rng = rng, .steps = 0, .slots = slots, .weights = weights});
  CHECK(std::ranges::count(slots, 0) == 150);

  prioritized.update_priorities(std::array{0, 1, 2}, std::array{0.0F, 3.0F, 0.0F});  // 3, 2 and 1
  prioritized.sample({.rng = rng, .steps = 0, .slots = slots, .weights = weights});
  CHECK(std::ranges::count(slots, 0) == 300);
  CHECK(std::ranges::count(slots, 2) == 100);
  CHECK_THAT(weights.front(), near(1.0 / 3));
  CHECK(weights.back() == 1);
  prioritized.add({.slot = 2, .agent = 0, .reward = 0, .is_demonstration = false});
  CHECK(prioritized.priorities()[2] == 3);
}

}  // namespace canter::test
