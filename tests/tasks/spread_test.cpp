#include "support.hpp"

namespace canter::test {

namespace {

/// Pushes along the axis on which its own landmark is further off, allowing for its speed.
class Steer final : public Policy {
 public:
  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) {
      const auto seen = decisions.batch.observation(row).values();
      const Index group = decisions.batch.layout()[row].agent / 5;
      const Eigen::Array2f gap = seen.segment<2>(4 + 2 * group) - 0.3F * seen.head<2>();
      const int axis = std::abs(gap[1]) > std::abs(gap[0]) ? 1 : 0;
      actions.set(row, 1 + 2 * axis + (gap[axis] > 0 ? 1 : 0));
    }
  }
};

}  // namespace

TEST_CASE("spread gives the published returns of a random and a steering team") {
  auto envs = vectorize<tasks::Spread>(10);
  RandomPolicy random;
  Steer steer;
  const Evaluation blind = evaluate(random, envs, {.episodes = 3000});
  CHECK_THAT(blind.mean, near(-941, 15));
  CHECK(blind.mean_length == 50);
  CHECK_THAT(evaluate(steer, envs, {.episodes = 3000}).mean, near(-209, 8));
}

TEST_CASE("with one goal, spread pays every group for the first landmark") {
  auto envs = vectorize<tasks::Spread>(1, {}, tasks::SpreadOptions{.one_goal = true});
  envs.batch();
  const Batch& batch = envs.step(Actions(envs.spec()));
  for (int row = 0; row < batch.rows(); ++row) {
    const double distance = batch.observation(row).values().segment<2>(4).matrix().norm();
    CHECK_THAT(batch.reward(row), near(-0.5 * distance));
  }
}

TEST_CASE("spread's harder form reorders each group's observation in a fixed way") {
  const auto first_step = [](bool permuted) {
    const tasks::SpreadOptions options{.groups = {{1, 0, 1}}, .permuted = permuted};
    tasks::Spread env(options);
    check_env(env, 120);
    auto envs = vectorize<tasks::Spread>(2, {}, options);
    Actions actions(envs.spec());
    for (int row = 0; row < 6; ++row) actions.set(row, 1);
    envs.batch();
    return Matrix(envs.step(actions).observation(0).table().arrays[0].matrix());
  };
  const Matrix plain = first_step(false);
  const Matrix permuted = first_step(true);
  std::vector<std::vector<Index>> orders(6);
  for (int row = 0; row < 6; ++row) {
    for (const float value : plain.row(row)) {
      (permuted.row(row) - value).abs().minCoeff(&orders[row].emplace_back());
    }
  }
  CHECK(std::ranges::max(orders[0]) == 7);
  CHECK(orders[0] != orders[1]);
  CHECK((orders[0] == orders[2] && orders[0] == orders[3] && orders[1] == orders[4]));
}

}  // namespace canter::test
