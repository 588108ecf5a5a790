#include "canter/run/check_learner.hpp"

#include "canter/env/vectorize.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/train.hpp"

namespace canter {
namespace {

/// Which episodes end in another observation than they otherwise would.
enum class Altered : std::uint8_t { none, truncated, terminated };

/// Random observations and masks, in short episodes that end in both ways. The reward depends on
/// the action, so that every loss has a gradient.
class ConformanceTask final : public Env {
 public:
  ConformanceTask(const EnvSpec& spec, Altered altered)
      : Env({.observation = spec.agents[0].observation,
             .action = spec.agents[0].action,
             .masked = spec.masked}),
        altered_(altered) {}

  void reset() override {
    scene_ = rng()();
    steps_left_ = 3 + rng().below(8);
    terminates_ = rng().below(2) == 0;
  }

  Outcome step(Action action) override {
    const double reward = std::cos(action[0] - Rng(scene_).uniform());
    scene_ = rng()();
    const bool ends = --steps_left_ == 0;
    return {.reward = reward, .terminated = ends && terminates_, .truncated = ends && !terminates_};
  }

  void observe(ObservationWriter out) const override {
    const Altered ending = terminates_ ? Altered::terminated : Altered::truncated;
    Rng numbers(scene_, steps_left_ == 0 && ending == altered_ ? 1 : 0);
    for (int field = 0; const auto& [name, space] : out.table().fields) {
      std::vector<double> values(space.size());
      for (Index i = 0; i < space.size(); ++i) values[i] = draw(space, i, numbers);
      out.array(field++).set(values);
    }
    if (!out.mask().empty()) draw_mask(out.mask());
  }

  bool persist(const Archive& archive) override {
    archive("scene", scene_);
    archive("steps_left", steps_left_);
    archive("terminates", terminates_);
    return true;
  }

 private:
  static double draw(const Space& space, Index i, Rng& numbers) {
    if (space.is_discrete()) return space.starts()[i] + numbers.below(space.counts()[i]);
    const bool is_bounded = is_finite(space.low(i)) && is_finite(space.high(i));
    const double number =
        is_bounded ? numbers.uniform(space.low(i), space.high(i)) : numbers.normal();
    return std::clamp(is_real(space.dtype()) ? number : std::round(number), space.exact_low(i),
                      space.exact_high(i));
  }

  void draw_mask(std::span<std::uint8_t> mask) const {
    Rng flags(scene_, 2);
    for (std::uint8_t& flag : mask) flag = flags.below(2);
    for (int first = 0; const int count : actions_.counts()) {
      mask[first + flags.below(count)] = 1;
      first += count;
    }
  }

  Altered altered_;
  ActionLayout actions_{spec().agents[0].action};
  std::uint64_t scene_ = 0;
  int steps_left_ = 0;
  bool terminates_ = false;
};

EnvPool conformance_envs(const EnvSpec& spec, Altered altered = Altered::none) {
  return vectorize<ConformanceTask>(spec.n_envs, {}, spec, altered);
}

class Conformance {
 public:
  Conformance(MakeLearner make, const CheckLearnerOptions& options)
      : make_(std::move(make)),
        options_(options),
        spec_(Env::Spec{.observation = options.observation, .action = options.action}) {
    spec_.n_envs = 4;
    spec_.check();
    if (options.steps < 16) fail("check_learner needs at least 16 steps, not {}", options.steps);
  }

  void run() {
    check("updates", &Conformance::check_updates);
    spec_.masked = spec_.has_choices();  // from here on, so that stored masks count too
    check(spec_.masked ? "masks" : "actions", &Conformance::check_actions);
    check("saving", &Conformance::check_saving);
    check("seeds", &Conformance::check_seeds);
    check("time limits", &Conformance::check_time_limits);
    check("exact resume", &Conformance::check_resume);
  }

 private:
  static constexpr std::uint64_t seed = 1, other_seed = 2;

  void check(std::string_view name, void (Conformance::*rule)()) {
    try {
      (this->*rule)();
    } catch (const Error& error) {
      fail("the learner fails the check of {}: {}", name, error.what());
    }
  }

  void check_updates() {
    const auto learner = made(seed);
    const NamedTensors before = weights(*learner);
    EnvPool envs = conformance_envs(spec_);
    const std::int64_t half = options_.steps / 2;
    train(*learner, envs, {.steps = half});
    if (learner->updates() == 0)
      fail("it counted no update in {} steps; raise `steps` if it needs more", half);
    if (weights(*learner) == before) fail("its updates change nothing that its policy saves");
  }

  /// The environments refuse an illegal action.
  void check_actions() {
    reference_ = trained(seed);
    learned_ = weights(*reference_);
    for (const bool deterministic : {true, false}) played(*reference_, deterministic);
  }

  void check_saving() {
    const auto restored = made(other_seed);
    resume(reference_->saved_policy(), *restored, nullptr);
    if (played(*restored, true) != played(*reference_, true))
      fail("a restored policy acts differently, so the policy's saved state leaves something out");
  }

  void check_seeds() {
    if (weights(*trained(seed)) != learned_)
      fail("the same seed gave other weights: draw only from generators that it seeds");
    if (weights(*trained(other_seed)) == learned_) fail("another seed gave the same weights");
  }

  void check_time_limits() {
    if (options_.bootstraps && weights(*trained(seed, Altered::truncated)) == learned_) {
      fail(
          "it ignores the last observation of a truncated episode, which could have gone on; if it "
          "never bootstraps, turn `bootstraps` off");
    }
    if (weights(*trained(seed, Altered::terminated)) != learned_)
      fail("it learns from the last observation of a terminated episode, which has no future");
  }

  void check_resume() {
    const auto first = made(seed);
    EnvPool envs = conformance_envs(spec_);
    train(*first, envs, {.until = options_.steps / 2 - 1});
    // One step, and another if that ended a rollout, so that there is experience in store.
    const std::int64_t updates = first->updates();
    train(*first, envs, {.until = first->steps() + 1});
    if (first->updates() != updates) train(*first, envs, {.until = first->steps() + 1});

    const auto second = made(seed);
    EnvPool other_envs = conformance_envs(spec_);
    resume(saved_run(*first, &envs), *second, &other_envs);
    train(*second, other_envs, {.until = options_.steps});
    if (weights(*second) != learned_) {
      fail(
          "a run that was resumed at step {} ends with other weights, so the learner's saved state "
          "leaves something out, such as a generator, an optimiser or stored experience",
          first->steps());
    }
  }

  std::shared_ptr<Learner> made(std::uint64_t from_seed) const {
    auto learner = make_(spec_, from_seed);
    if (!learner) fail("`make` gave no learner");
    if (learner->steps() > 0) fail("`make` must give a new learner each time");
    learner->set_warning_handler({});  // they would be about the task
    return learner;
  }

  std::shared_ptr<Learner> trained(std::uint64_t from_seed, Altered altered = Altered::none) const {
    auto learner = made(from_seed);
    EnvPool envs = conformance_envs(spec_, altered);
    train(*learner, envs, {.until = options_.steps});
    return learner;
  }

  static NamedTensors weights(Learner& learner) { return learner.saved_policy().tensors; }

  /// Every number of every action in some fixed episodes.
  std::vector<double> played(Learner& learner, bool deterministic) const {
    struct Listener final : Spectator {
      void on_act(const Batch& batch, const Actions& actions) override {
        for (int row = 0; row < batch.rows(); ++row) {
          for (Index i = 0; i < actions[row].size(); ++i) numbers.push_back(actions[row][i]);
        }
      }
      std::vector<double> numbers;
    } listener;
    EnvPool envs = conformance_envs(spec_);
    evaluate(learner.policy(), envs, {.episodes = 100, .deterministic = deterministic}, {},
             &listener);
    return std::move(listener.numbers);
  }

  MakeLearner make_;
  CheckLearnerOptions options_;
  EnvSpec spec_;
  std::shared_ptr<Learner> reference_;  // after a whole run
  NamedTensors learned_;                // its policy's state then
};

}  // namespace

void check_learner(const MakeLearner& make, const CheckLearnerOptions& options) {
  Conformance(make, options).run();
}

std::unique_ptr<VecEnv> check_learner_envs(const EnvSpec& spec) {
  return std::make_unique<EnvPool>(conformance_envs(spec));
}

}  // namespace canter
