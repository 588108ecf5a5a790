#include "support.hpp"

namespace canter::test {

namespace {

template <class Change>
class Faulty final : public Counter {
 public:
  explicit Faulty(Change change) : Counter(5), change_(change) {}
  void observe(ObservationWriter out) const override { change_(out, count); }

 private:
  Change change_;
};

}  // namespace

TEST_CASE("the final observation is kept beside the next episode's first") {
  const bool terminates = GENERATE(true, false);
  auto envs = vectorize<Counter>(2, {}, 3, terminates);
  const Actions actions(envs.spec());
  const Batch& batch = envs.reset(0);
  CHECK(batch.is_first(1));
  for (int step = 1; step <= 2; ++step) {
    envs.step(actions);
    CHECK((batch.must_act(1) && !batch.is_first(1) && !batch.ended(1)));
    CHECK(batch.observation(1).values()[0] == static_cast<float>(step));
  }
  envs.step(actions);
  CHECK(batch.terminated(1) == terminates);
  CHECK(batch.truncated(1) == !terminates);
  CHECK(batch.observation(1, Moment::final).values()[0] == 3);
  CHECK(batch.observation(1).values()[0] == 0);
  CHECK(batch.is_first(1));
  CHECK(envs.steps() == 6);
  CHECK(envs.episodes().means(envs.spec())["return"] == 3);
}

TEST_CASE("an ending at the time limit is a termination") {
  auto envs = vectorize<Counter>(1, {.max_steps = 1}, 1);
  envs.reset(0);
  const Batch& batch = envs.step(Actions(envs.spec()));
  CHECK((batch.terminated(0) && !batch.truncated(0)));
}

TEST_CASE("agents leave and arrive, and the environment restarts when all are done") {
  auto envs = vectorize<Lives>(1, {}, std::vector<Lives::Life>{{0, 2}, {1, 3}});
  std::vector<std::string> acting;
  for (int step = 0; step < 5; ++step) {
    std::vector<int> rows;
    acting.push_back(fmt::format("{}", fmt::join(acting_rows(envs.batch(), rows), "")));
    envs.step(Actions(envs.spec()));
  }
  CHECK(acting == std::vector<std::string>{"0", "01", "1", "1", "0"});
  CHECK(envs.episodes().latest().front().returns == std::vector{2.0, 6.0});
  CHECK(envs.episodes().means(envs.spec())["return/agent_1"] == 6);
}

TEST_CASE("threads do not change what environments do") {
  const auto play = [](int threads) {
    auto envs = vectorize<tasks::Acrobot>(7, {.threads = threads, .max_steps = 20});
    RandomPolicy policy;
    evaluate(policy, envs, {.episodes = 21});
    envs.batch();
    NamedTensors state;
    envs.persist(Archive::saving(state));
    return state;
  };
  CHECK(play(1) == play(3));
}

TEST_CASE("an observation may be given in any type and storage order") {
  Observations table(Space::box(-9, 9, {2, 3}), 4, 0);
  const auto row = [&](int i) { return ObservationWriter(table, i); };
  row(0).set({1, 2, 3, 4, 5, 6});
  row(1).set(Eigen::Matrix<double, 2, 3, Eigen::ColMajor>{{1, 2, 3}, {4, 5, 6}});
  row(2).set(std::vector<std::int64_t>{1, 2, 3, 4, 5, 6});
  row(3).set(Eigen::ArrayXi::LinSpaced(6, 1, 6));
  for (int i = 0; i < 4; ++i) CHECK((row(i).values() == vector({1, 2, 3, 4, 5, 6})).all());
  CHECK_THROWS_WITH(row(0).set({1, 2}), has("has 6 numbers, but 2 were given"));
  CHECK_THROWS_WITH(row(0).set(Eigen::MatrixXf::Zero(3, 2)), has("a 3 by 2 matrix"));
}

TEST_CASE("a Dict's entries are picked by name") {
  Observations table(Space::dict({{"goal", Space::discrete(3)}, {"speed", Space::box(0, 1, {1})}}),
                     1, 0);
  const ObservationWriter out(table, 0);
  CHECK_THROWS_WITH(out["gaol"], has("did you mean 'goal'?"));
  CHECK_THROWS_WITH(out.set({1}), has("pick one array"));
  CHECK_THROWS_WITH(out["goal"].set({1.5}), has("cannot hold 1.5"));
  CHECK_THROWS_WITH(out.set_mask({true}), has("not `masked`"));
}

TEST_CASE("picking an entry goes one level down") {
  const Space one = Space::box(0, 9, {1});
  Observations table(
      Space::tuple({Space::tuple({one, one}), Space::dict({{"a", one}, {"b", one}}), one}), 1, 0);
  const ObservationWriter out(table, 0);
  out[0][0].set({0});
  out[0][1].set({1});
  out[1]["a"].set({2});
  out["1.b"].set({3});
  out[2].set({4});
  for (int field = 0; field < 5; ++field) CHECK(out.array(field).values()[0] == field);
  CHECK_THROWS_WITH(out[1].set({1}), has("pick one array"));
  CHECK_THROWS_WITH(out[2][0], has("no entry number 0"));
  CHECK_THROWS_WITH(out[3], has("no entry number 3"));
}

TEST_CASE("a batch that is filled in the wrong order says so") {
  const EnvSpec spec = Counter().spec();
  A2C a2c(spec);
  Batch batch(spec);
  CHECK_THROWS_WITH(batch.request_action(1), has("has no row 1"));
  batch.request_action(0).set({0});
  a2c.act(batch);
  CHECK_THROWS_WITH(batch.report(0, {.terminated = true}), has("before request_action"));
  batch.next_step();
  batch.report(0, {.truncated = true});
  CHECK_THROWS_WITH(a2c.observe(batch), has("write_final"));
  batch.write_final(0).set({1});
  a2c.observe(batch);
  CHECK(a2c.steps() == 1);
}

TEST_CASE("an action is set from any numbers that suit its space") {
  Actions box(Counter(3, true, Space::box(-9, 9, {2})).spec());
  box.set(0, {1, 2});
  CHECK((box[0].values() == vector({1, 2})).all());
  box.set(0, std::vector{0.5, 1.5});
  CHECK((box[0].values() == vector({0.5, 1.5})).all());
  CHECK_THROWS_WITH(box.set(0, 1), has("has 2 numbers"));
  CHECK_THROWS_WITH(Actions(Counter().spec()).set(0, 0.5), has("integers"));
}

TEST_CASE("check_env finds a game that ends only its winner") {
  struct Sloppy final : MultiAgentEnv {
    Sloppy() : MultiAgentEnv(Lives({{0, 1}, {0, 1}}).spec()) {}
    void reset() override { is_over = false; }
    void step(JointAction /*actions*/, std::span<Outcome> outcomes) override {
      outcomes[0].terminated = is_over = true;
    }
    bool must_act(int /*agent*/) const override { return !is_over; }
    void observe(int /*agent*/, ObservationWriter out) const override { out.set({0, 0}); }
    bool is_over = false;
  } game;
  CHECK_THROWS_WITH(check_env(game), has("end every agent") && has("agent_1"));
}

TEST_CASE("the bundled tasks and the test environments pass check_env") {
  const auto passes = [](auto env) { CHECK_NOTHROW(check_env(env)); };
  passes(tasks::CartPole());
  passes(tasks::Pendulum());
  passes(tasks::Acrobot());
  passes(tasks::MountainCar());
  passes(TicTacToe());
  passes(Lives({{0, 2}, {1, 3}}));
}

TEST_CASE("check_env names what is wrong") {
  const auto check = [](auto change) {
    Faulty env(change);
    check_env(env);
  };
  CHECK_THROWS_WITH(check([](auto /*out*/, int /*count*/) {}), has("left unwritten"));
  CHECK_THROWS_WITH(check([](auto out, int count) { out.set({-1.0 * count}); }),
                    has("outside its bounds [0, 1000] (environment 0, agent 'agent', step 1)"));
  CHECK_THROWS_WITH(check([](auto out, int /*count*/) { out.set({NAN}); }), has("NaN"));

  struct Unseeded : Counter {
    void reset() override { count = (resets++ % 7 == 0) ? 1 : 0; }
    int resets = 0;
  } unseeded;
  CHECK_THROWS_WITH(check_env(unseeded), has("two different runs"));

  struct Forgetful : Counter {
    Forgetful() : Counter(97) {}
    bool persist(const Archive& /*archive*/) override { return true; }
  } forgetful;
  CHECK_THROWS_WITH(check_env(forgetful), has("saved state is missing something"));
}

}  // namespace canter::test
