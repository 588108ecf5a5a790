#include "canter/run/background.hpp"

#include "canter/run/checkpoint.hpp"
#include "run/learner_thread.hpp"

namespace canter {

/// The caller's side: it acts by the newest copy of the policy, and puts each step in the ring.
class Background::Actor {
 public:
  Actor(Learner& learner, const BackgroundOptions& options)
      : copies_(checked_for_background(learner)),
        spec_(copies_.newest().policy().spec()),
        ring_(spec_, checked(options).max_lag),
        unheard_(spec_),
        rng_(learner.describe().at("options").at("seed").get<std::uint64_t>(),
             2 + learner.steps()) {
    clock_.advance(learner.steps());
    rows_.reserve(spec_.rows());
    const NeuralPolicy& policy = copies_.newest().policy();
    for (int row = 0; row < spec_.rows(); ++row)
      memory_.at(row, policy.networks(policy.groups()[row % spec_.n_agents()]).form.memory);
    thread_.emplace(learner, spec_, ring_, copies_);
  }

  LearnerThread& thread() { return *thread_; }

  /// The learner's, once it has caught up.
  std::int64_t steps() const { return clock_.steps() + thread_->step_shift(); }

  const Actions& act(const Batch& batch) {
    thread_->throw_any_error();
    check_fits(batch);
    if (has_acted_ && clock_.is_at(batch) && !batch.is_fresh())
      fail("act was called twice, with no observe of the step between");
    // Once it has had to drop a step, it waits for room for a long run of them.
    is_dropping_ = ring_.size() >= (is_dropping_ ? 1 : ring_.capacity());
    Behavior& behavior = is_dropping_ ? unheard_ : ring_.back().behavior;

    const ActingCopies::Copy& copy = copies_.newest();
    const Decisions decisions{
        .batch = batch, .rows = acting_rows(batch, rows_), .rng = rng_, .memory = &memory_};
    if (steps() < copy.exploration.random_steps) {
      RandomPolicy().act(decisions, behavior.actions);
    } else {
      copy.policy().behave(decisions, copy.exploration.epsilon(steps()), behavior);
    }
    if (!is_dropping_) {
      StepRing::Step& step = ring_.back();
      step.before.copy_step(batch);
      step.updates = copy.updates;
      step.follows = has_pushed_ && clock_.is_at(batch);
    }
    clock_.stand_at(batch);
    has_acted_ = true;
    return behavior.actions;
  }

  void observe(const Batch& batch) {
    if (clock_.is_at(batch)) fail("observe was given a batch that it or act has seen: step first");
    if (!has_acted_ || !clock_.knows(batch))
      fail("observe was given a batch that act has not: act, step and then observe");
    for (int row = 0; row < batch.rows(); ++row) batch.check_outcome(row);
    has_pushed_ = !is_dropping_;
    if (has_pushed_) {
      ring_.back().after.copy_step(batch);
      ring_.push();
      clock_.advance(batch.steps());
    } else {
      thread_->count_overflow(batch.steps());
    }
    clock_.stand_at(batch);
    has_acted_ = false;
    thread_->throw_any_error();
  }

 private:
  void check_fits(const Batch& batch) const {
    if (clock_.knows(batch)) return;
    spec_.check_trains_on(batch.spec());
    if (!std::ranges::equal(spec_.agents, batch.spec().agents, &AgentSpec::has_spaces_of))
      spec_.check_fits(batch.spec());
  }

  ActingCopies copies_;
  EnvSpec spec_;
  StepRing ring_;
  Behavior unheard_;  // of a step that is dropped
  Rng rng_;
  RunClock clock_;
  RowMemory memory_;
  std::vector<int> rows_;
  bool has_acted_ = false;
  bool has_pushed_ = false;
  bool is_dropping_ = false;
  std::optional<LearnerThread> thread_;  // last, so that it ends first
};

Background::Background(Learner& learner, const BackgroundOptions& options)
    : actor_(std::make_unique<Actor>(learner, options)) {}
Background::~Background() = default;

const Actions& Background::act(const Batch& batch) { return actor_->act(batch); }
void Background::observe(const Batch& batch) { actor_->observe(batch); }
void Background::post(Task task) { actor_->thread().post(std::move(task)); }
void Background::wait(const std::function<void()>& heartbeat) { actor_->thread().wait(heartbeat); }
NamedNumbers Background::report() const { return actor_->thread().report(actor_->steps()); }

void Background::save(const std::filesystem::path& path) {
  post([path](Learner& learner) { learner.save(path); });
}

void Background::checkpoint(const std::filesystem::path& path) {
  post([path](Learner& learner) { canter::checkpoint(path, learner); });
}

}  // namespace canter
