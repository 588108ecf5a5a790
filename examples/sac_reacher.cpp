// A robot's arm learns to touch any point within its reach. It is paid only when it does, which
// flailing seldom achieves, so SAC learns from hindsight.

#include <canter/canter.hpp>

#include <complex>
#include <numbers>

#include "command_line.hpp"

namespace {

/// Two links in a plane. An action sets the speeds of the joints, in radians a second.
class Arm final : public canter::Env {
 public:
  Arm()
      : Env({.observation = canter::Space::dict({{"achieved_goal", canter::Space::box(-2, 2, {2})},
                                                 {"desired_goal", canter::Space::box(-2, 2, {2})},
                                                 {"joints", canter::Space::box(-2, 2, {2})}}),
             .action = canter::Space::box(-4, 4, {2}),
             .max_steps = 30}) {}

  static canter::Outcome outcome(const canter::Goal& achieved, const canter::Goal& desired) {
    return {.reward = (achieved - desired).matrix().norm() < 0.1 ? 0.0 : -1.0};
  }

  void reset() override {
    target_ = tip(random_joints());
    joints_ = random_joints();
  }

  canter::Outcome step(canter::Action action) override {
    joints_ = (joints_ + seconds * Pair(action[0], action[1])).min(limit).max(-limit);
    const Pair achieved = tip(joints_);
    return outcome({achieved.data(), 2}, {target_.data(), 2});
  }

  void observe(canter::ObservationWriter out) const override {
    out["achieved_goal"].set(tip(joints_));
    out["desired_goal"].set(target_);
    out["joints"].set(joints_);
  }

 private:
  using Pair = Eigen::Array2d;
  static constexpr double seconds = 0.05;  // in a step
  static constexpr double limit = std::numbers::pi / 2;

  static Pair tip(const Pair& joints) {
    const auto point = std::polar(1.0, joints[0]) + std::polar(1.0, joints.sum());
    return {point.real(), point.imag()};
  }
  Pair random_joints() {
    return Pair::NullaryExpr([&] { return limit * (2 * rng().uniform() - 1); });
  }

  Pair joints_ = Pair::Zero();
  Pair target_ = Pair::Zero();
};

}  // namespace

int main(int argc, char** argv) try {
  std::int64_t steps = 20'000;
  canter::SACOptions options{
      .gamma = 0.95F, .hindsight = canter::GoalChoice::future, .hidden = {64, 64}};
  CommandLine app("Trains SAC, with hindsight, to move an arm to any point.");
  app.add_option("--steps", steps, "Environment steps to train for");
  app.add_learner(options);
  CLI11_PARSE(app, argc, argv);

  auto envs = canter::vectorize<Arm>(1, {.seed = options.seed});
  canter::SAC sac(envs.spec(), options);
  if (options.hindsight) sac.set_goal_reward(Arm::outcome);
  app.resume(sac, &envs);
  app.train(sac, envs, steps, canter::ProgressBar());

  auto trials = canter::vectorize<Arm>(8);
  const canter::Evaluation played = canter::evaluate(sac.policy(), trials, {.episodes = 100});
  fmt::print("The arm is on its target for {:.0f} of 30 steps\n", 30 + played.mean);
} catch (const canter::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
