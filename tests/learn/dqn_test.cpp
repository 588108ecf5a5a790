#include "support.hpp"

namespace canter::test {
namespace {

struct Always final : Policy {
  explicit Always(int choice) : action(choice) {}
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) actions.set(row, action);
  }
  int action;
};

DQNOptions quick(DQNOptions options = {}) {
  options.learning_rate = 5e-3;
  options.learning_starts = 0;
  options.batch_size = options.batch_size.value_or(16);
  options.target_update_interval = options.target_update_interval.value_or(20);
  options.hidden = {16};
  return options;
}

NamedTensors state_of(Learner& learner) { return saved_run(learner, nullptr).tensors; }

}  // namespace

TEST_CASE("the margin loss, and a target under a mask") {
  std::array<float, 3> gradient{};
  const std::array q{1.0F, 0.5F, 0.0F};
  CHECK_THAT(margin_loss(q, {}, 0, 0.8F, 2, gradient), near(0.3));
  CHECK(gradient == std::array{-2.0F, 2.0F, 0.0F});
  const std::array<std::uint8_t, 3> mask{1, 0, 1};
  CHECK(margin_loss(q, mask, 0, 0.8F, 2, gradient) == 0);

  const std::array next{1.0F, 9.0F, 3.0F};
  CHECK_THAT(q_target(0, 0.9F, next, next, mask), near(2.7));
  CHECK_THAT(q_target(0, 0.9F, q, next, mask), near(0.9));  // double Q
}

TEST_CASE("Munchausen's soft value and bonus") {
  const std::array q{0.0F, std::log(3.0F), 9.0F};  // under the mask, pi is 1/4 and 3/4
  const std::array<std::uint8_t, 3> mask{1, 1, 0};
  CHECK_THAT(soft_value(q, q, mask, 1), near(std::log(4)));
  CHECK_THAT(soft_value(q, std::array{4.0F, 8.0F, 99.0F}, mask, 1), near(7 + 0.562335));
  CHECK_THAT(soft_value(q, q, {}, 0.03F), near(9));
  CHECK_THAT(munchausen_bonus(q, mask, 1, 1), near(std::log(0.75)));
  CHECK(munchausen_bonus(q, mask, 0, 1) == -1);
}

TEST_CASE("Munchausen lowers the worse actions' values, and leaves the best one's") {
  const float munchausen = GENERATE(0.0F, 0.5F);
  auto envs = vectorize<Cue>(4, {}, Space::discrete(3));
  DQN dqn(envs.spec(), quick({.epsilon = 1, .normalize_rewards = false, .munchausen = munchausen}));
  train(dqn, envs, {.steps = 2000});
  const auto [worst, best] = std::ranges::minmax(dqn.policy().outputs(envs.batch(), 0));
  CHECK_THAT(best, near(1, 0.05));
  CHECK_THAT(worst, near(-munchausen, 0.05));
}

TEST_CASE("DQN learns with every variant, and explores only legal actions") {
  const DQNOptions options =
      quick(GENERATE(DQNOptions{}, DQNOptions{.double_q = false}, DQNOptions{.dueling = true},
                     DQNOptions{.prioritized = true}, DQNOptions{.batch_size = 64, .threads = 2}));
  auto envs = vectorize<Cue>(4, {}, Space::discrete(3, -7), true);
  DQN dqn(envs.spec(), options);
  train(dqn, envs, {.steps = 800});
  CHECK(evaluate(dqn.policy(), envs).mean == 1);
  CHECK_THAT(dqn.policy().value(envs.batch(), 0), near(1, 0.1));
}

TEST_CASE("DQN's values tell a time limit from an ending, with hard or soft targets") {
  const bool terminates = GENERATE(false, true);
  struct Still final : Counter {
    using Counter::Counter;
    void observe(ObservationWriter out) const override { out.set({1}); }
  };
  auto envs = vectorize<Still>(2, {}, 1, terminates, Space::discrete(1));
  DQN dqn(envs.spec(),
          quick(GENERATE(
              DQNOptions{.gamma = 0.5F},
              DQNOptions{.gamma = 0.5F, .n_steps = 3, .target_update_interval = 1, .tau = 0.05F})));
  train(dqn, envs, {.steps = 3000});
  CHECK_THAT(dqn.policy().value(envs.batch(), 0), near(terminates ? 1 : 2, 0.03));
}

TEST_CASE("the margin loss is over the demonstrations alone") {
  auto envs = vectorize<Counter>(1, {}, 1);
  Always expert(1);
  const Demonstrations shown = demonstrate(expert, envs, {.episodes = 1});
  const auto margin_with = [&](float share) {
    DQNOptions options = quick({.epsilon = 1, .pretrain_updates = 0, .demo_share = share});
    options.learning_rate = 0;
    DQfD dqfd(envs.spec(), shown, options);
    return *train(dqfd, envs, {.steps = 40}).find("margin_loss");
  };
  CHECK(margin_with(0) == 0);
  CHECK_THAT(margin_with(0.25F), near(0.8));  // an untrained network sees 0, and gives zeros
  CHECK_THAT(margin_with(1), near(0.8));
}

TEST_CASE(
    "DQfD pretrains before its first step, copies its target then, and keeps its demonstrations") {
  auto envs = vectorize<Counter>(1);
  Always expert(1);
  DQfD dqfd(envs.spec(), demonstrate(expert, envs, {.episodes = 2}),
            quick({.buffer_size = 4, .pretrain_updates = 200}));
  train(dqfd, envs, {.steps = 0});
  CHECK(dqfd.updates() == 200);
  CHECK(demonstrate(dqfd.policy(), envs).episodes()[0].actions == record(expert, envs)[0].actions);
  const NamedTensors state = state_of(dqfd);  // an untrained network's biases are zeros
  CHECK((state.at("learner/state/networks/target/0/q/q.bias").vector() != 0).any());

  const NamedNumbers report = train(dqfd, envs, {.steps = 50});
  for (const char* name : {"td_loss", "n_step_loss", "margin_loss", "l2_loss", "mean_q"})
    CHECK(report.find(name));
  CHECK(dqfd.transitions().size() == 6 + 4);
  CHECK(dqfd.transitions().window(0, 9, 1).reward == 3);
  struct Order final : ReplayBuffer {
    void add(const Added& transition) override { slots.push_back(transition.slot); }
    void sample(const Draw& /*draw*/) override {}
    void clear() override {}
    std::vector<int> slots;
  } order;
  dqfd.transitions().fill(order);
  CHECK(order.slots == std::vector{0, 1, 2, 3, 4, 5, 8, 9, 6, 7});
  CHECK_THROWS_WITH(dqfd.add_demonstrations(demonstrate(expert, envs)),
                    has("before the learner's first step"));
}

TEST_CASE("DQN resumes exactly, with priorities, demonstrations, a pool and selective sharing") {
  const DQNOptions options = quick(GENERATE(DQNOptions{.buffer_size = 50,
                                                       .pretrain_updates = 30,
                                                       .prioritized = true,
                                                       .pool_size = 2,
                                                       .pool_interval = 40},
                                            DQNOptions{.pretrain_updates = 5,
                                                       .sharing = Sharing::selective,
                                                       .sharing_warmup = 150,
                                                       .sharing_k = 2,
                                                       .sharing_epochs = 1}));
  const Folder folder;
  auto envs = vectorize<TicTacToe>(3);
  RandomPolicy random;
  DQfD dqfd(envs.spec(), demonstrate(random, envs, {.episodes = 3}), options);
  train(dqfd, envs, {.steps = 101}, Checkpoints(folder / "run-{steps}", 60));
  train(dqfd, envs, {.steps = 101});
  CHECK(folder.files() == 2);
  CHECK(dqfd.policy().n_groups() == (options.sharing_k ? 2 : 1));

  auto again = vectorize<TicTacToe>(3);
  auto resumed = load<DQfD>(folder / "run-102", again);
  train(resumed, again, {.steps = 101});
  CHECK(resumed.policy().parameters() == dqfd.policy().parameters());
  CHECK_NOTHROW(evaluate(*load_policy(folder / "run-60"), again));
}

TEST_CASE("DQN by self-play beats a random player") {
  auto envs = vectorize<TicTacToe>(8);
  DQN dqn(envs.spec(), {.learning_rate = 2e-3, .batch_size = 64, .train_freq = 8, .epsilon = 0.4});
  train(dqn, envs, {.steps = 30'000});
  RandomPolicy random;
  CHECK(match(dqn.policy(), random, envs, {.episodes = 500}).win_rate() > 0.75);
}

TEST_CASE("a buffer of one's own decides what is trained on") {
  struct Newest final : ReplayBuffer {
    void add(const Added& transition) override { slot = transition.slot + offset; }
    void sample(const Draw& draw) override { std::ranges::fill(draw.slots, slot); }
    void update_priorities(std::span<const int> /*slots*/, std::span<const float> errors) override {
      error = errors[0];
    }
    void clear() override {}
    int slot = 0, offset = 0;
    float error = -1;
  };
  auto envs = vectorize<Counter>(1, {}, 1);
  const auto newest = std::make_shared<Newest>();
  DQN dqn(envs.spec(), quick({.munchausen = 0}));
  dqn.set_buffer(newest);
  train(dqn, envs, {.steps = 16});
  CHECK(newest->error == 1);
  newest->offset = 100;
  CHECK_THROWS_WITH(train(dqn, envs, {.steps = 2}), has("drew slot 117, but there are 18"));
}

TEST_CASE("a trace replays under its seed, and one that stops is truncated") {
  const auto env = std::make_shared<tasks::MountainCar>();
  const std::vector<Trace> traces{{.seed = 7, .actions = {0, 2, 2}}};
  const Demonstrations shown = replay_traces(env, traces);
  const Trajectory& episode = shown.episodes().at(0);
  CHECK(episode.observation(0).values()[0] == static_cast<float>(Rng(7).uniform(-0.6, -0.4)));
  CHECK(episode.observations.rows() == 4);
  CHECK_FALSE(episode.terminated);

  const Folder folder;
  shown.save(folder / "shown");
  CHECK(Demonstrations::load(folder / "shown").episodes().at(0).observations.arrays ==
        episode.observations.arrays);
  CHECK_THROWS_WITH(load_policy(folder / "shown"), has("holds demonstrations"));
  CHECK_THROWS_WITH(DQfD(tasks::CartPole().spec(), shown),
                    has("episode 0 acts in Discrete(3) from step 0"));

  const auto game = [](std::vector<int> moves) {
    return replay_traces(std::make_shared<TicTacToe>(),
                         std::array{Trace{.actions = std::move(moves)}});
  };
  CHECK(game({0, 3, 1, 4, 2}).episodes().at(1).rewards == std::vector<float>{0, -1});
  CHECK(game({0, 3, 1}).episodes().at(0).steps() == 1);  // X's second move has led nowhere yet
  CHECK_THROWS_WITH(game({0, 3, 3}), has("its mask forbids (episode 0, step 2)"));
  CHECK_THROWS_WITH(game({0, 3, 1, 4, 2, 5}), has("ended at step 5 of 6"));
}

TEST_CASE("some layers load from another algorithm's file, and the rest stay") {
  const Folder folder;
  PPO ppo(tasks::Acrobot().spec(), {.hidden = {16, 4}, .seed = 1});
  ppo.save(folder / "ppo");
  DQN dqn(tasks::Acrobot().spec(), quick());
  const NamedTensors before = dqn.policy().parameters();
  CHECK(load_layers(folder / "ppo", dqn, std::vector<std::string>{"hidden.0"}) == 2);
  CHECK(state_of(dqn).at("learner/state/networks/target/0/q/hidden.0.weight") ==
        ppo.policy().parameters().at("actor.hidden.0.weight"));
  CHECK(dqn.policy().parameters().at("q.q.weight") == before.at("q.q.weight"));
  CHECK_THROWS_WITH(load_layers(folder / "ppo", dqn, std::vector<std::string>{"conv"}),
                    has("unknown layer 'conv'"));
}

TEST_CASE("DQN refuses by name what it does not offer") {
  CHECK_THROWS_WITH(DQN(tasks::Pendulum().spec()), has("DQN and DQfD need discrete actions"));

  CHECK_THROWS_WITH(DQN(Counter().spec(), {.demo_share = 0.5F, .prioritized = true}),
                    has("choose one"));
}

}  // namespace canter::test
