#include "support.hpp"

namespace canter::test {
namespace {

/// At step t of its episode number e it achieves 100e + t, so a goal tells where it came from. It
/// desires -1, unless it is told to desire, and to end at, its last step's.
class Milestones final : public Env {
 public:
  static constexpr int length = 7;
  enum class End : std::uint8_t { time_limit, own_goal, accident };

  explicit Milestones(End end)
      : Env({.observation = Space::dict({{"achieved_goal", Space::box(-1e6, 1e6, {1})},
                                         {"desired_goal", Space::box(-1e6, 1e6, {1})}}),
             .action = Space::discrete(2),
             .max_steps = length}),
        end_(end) {}

  void reset() override { place_ = place_ / 100 * 100 + 100; }
  Outcome step(Action /*action*/) override {
    const bool is_last = ++place_ % 100 == length;
    return {.reward = is_last && end_ == End::own_goal ? 5.0 : -1.0,
            .terminated = is_last && end_ != End::time_limit};
  }
  void observe(ObservationWriter out) const override {
    out["achieved_goal"].set({place_});
    out["desired_goal"].set({end_ == End::own_goal ? place_ / 100 * 100 + length : -1});
  }

 private:
  End end_;
  int place_ = 0;
};

/// Two environments' episodes, in a ring that has gone round several times.
struct Relabelled {
  static constexpr int n_steps = 3;

  Relabelled(Milestones::End end, GoalChoice choice, bool goals_end_episodes)
      : envs(vectorize<Milestones>(2, {}, end)),
        dqn(envs.spec(), {.buffer_size = 45, .learning_starts = 1000, .hindsight = choice}),
        hindsight(envs.spec()) {
    const GoalReward reward = [=](const Goal& achieved, const Goal& desired) {
      const bool is_met = achieved[0] == desired[0];
      return Outcome{.reward = is_met ? 5.0 : -1.0, .terminated = is_met && goals_end_episodes};
    };
    dqn.set_goal_reward(reward);
    dqn.set_warning_handler({});
    train(dqn, envs, {.steps = 148});
    for (int draw = 0; draw < 900; ++draw) slots.push_back(draw % 45);
    Rng rng;
    hindsight.set_rewards(row_by_row(reward));
    hindsight.relabel(dqn.transitions(), slots,
                      {.choice = choice, .share = 0.8F, .n_steps = n_steps}, rng);
  }

  /// What the draw's slot began at, and the goal that it was given.
  std::pair<int, int> place_and_goal(int draw) {
    dqn.transitions().read(slots[draw], {seen, 0});
    hindsight.write_goal(draw, 0, {seen, 0});
    return {seen.arrays[0].vector()[0], seen.arrays[1].vector()[0]};
  }

  EnvPool envs;
  DQN dqn;
  Hindsight hindsight;
  std::vector<int> slots;
  Observations seen{envs.spec().agents[0].observation, 1, 0};
};

}  // namespace

TEST_CASE("a goal in hindsight is one that is still stored of the same episode") {
  const auto choice = GENERATE(GoalChoice::future, GoalChoice::final, GoalChoice::episode);
  Relabelled run(Milestones::End::time_limit, choice, false);
  const TransitionStore& store = run.dqn.transitions();
  int count = 0;
  int earlier = 0;
  for (int draw = 0; draw < 900; ++draw) {
    if (!run.hindsight.is_relabelled(draw)) continue;
    const auto [place, goal] = run.place_and_goal(draw);
    int oldest = place;
    int newest = place;
    for (int slot = run.slots[draw]; (slot = store.previous(slot)) >= 0;) --oldest;
    for (int slot = run.slots[draw]; slot >= 0; slot = store.next(slot)) ++newest;
    REQUIRE(goal > (choice == GoalChoice::episode ? oldest : place));
    REQUIRE((choice == GoalChoice::final ? goal == newest : goal <= newest));
    ++count;
    earlier += goal <= place ? 1 : 0;
  }
  CHECK_THAT(count / 900.0, near(0.8, 0.04));
  CHECK((earlier > 0) == (choice == GoalChoice::episode));
}

TEST_CASE("an n-step return is worked out again for its new goal, and so is its ending") {
  using enum Milestones::End;
  const auto [end, goals_end_episodes] =
      GENERATE(std::pair(time_limit, false), std::pair(own_goal, true), std::pair(accident, false));
  Relabelled run(end, GoalChoice::episode, goals_end_episodes);
  for (int draw = 0; draw < 900; ++draw) {
    if (!run.hindsight.is_relabelled(draw)) continue;
    auto [place, goal] = run.place_and_goal(draw);
    float reward = 0;
    float discount = 1;
    for (int n = 0, slot = run.slots[draw]; n < Relabelled::n_steps && slot >= 0 && discount > 0;
         ++n, slot = run.dqn.transitions().next(slot)) {
      reward += discount * (++place == goal ? 5.0F : -1.0F);
      const bool ends = (place == goal && goals_end_episodes) ||
                        (end == accident && place % 100 == Milestones::length);
      discount *= ends ? 0 : 0.5F;
    }
    const TransitionStore::Window window =
        run.hindsight.window(draw, Relabelled::n_steps, 0.5F, {});
    REQUIRE(window.reward == reward);
    REQUIRE(window.discount == discount);
    run.dqn.transitions().read_next(window.last, {run.seen, 0});
    REQUIRE(run.seen.arrays[0].vector()[0] == static_cast<float>(place));
  }
}

TEST_CASE("a new goal is in both observations, and is normalised like any other") {
  Relabelled run(Milestones::End::time_limit, GoalChoice::future, false);
  const LearnerContext context{.policy = std::make_unique<QPolicy>(run.dqn.policy()),
                               .pool = nullptr,
                               .rng = Rng(0),
                               .rewards = {2, {1}},
                               .diagnosis = {run.envs.spec(), false},
                               .optimizer = {}};
  ReplayMinibatch minibatch;
  minibatch.store = &run.dqn.transitions();
  minibatch.hindsight = &run.hindsight;
  ReplayReader reader(context, 0);
  reader.begin(minibatch);
  Samples rows = reader.blank();
  rows.resize(3);
  for (int draw = 0; draw < 45; ++draw) {
    if (!run.hindsight.is_relabelled(draw)) continue;
    run.place_and_goal(draw);
    context.policy->features().encode(0, {run.seen, 0}, rows, 0);
    reader.write(rows, 1, draw, run.slots[draw]);
    reader.write(rows, 2, draw, run.slots[draw], /*is_next=*/true);
    const MatrixView inputs = rows.inputs[0].matrix();
    CHECK((inputs.col(1) == inputs(0, 1)).all());
    CHECK(inputs(2, 0) > inputs(1, 0));
    CHECK(std::abs(inputs(0, 1)) < 4);  // where goals near 1,000 would be clipped to 10
  }
}

TEST_CASE("hindsight needs goals, and their reward before the first step") {
  CHECK_THROWS_WITH(SAC(tasks::Pendulum().spec(), {.hindsight = GoalChoice::future}),
                    has("'achieved_goal' and 'desired_goal'"));
  auto envs = vectorize<Milestones>(1, {}, Milestones::End::time_limit);
  SAC sac(envs.spec(), {.hindsight = GoalChoice::future, .hidden = {8}});
  CHECK_THROWS_WITH(train(sac, envs, {.steps = 1}), has("set_goal_reward"));
  CHECK(sac.steps() == 0);
}

}  // namespace canter::test
