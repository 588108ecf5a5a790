#include "canter/run/background.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "canter/core/on_exit.hpp"
#include "canter/run/checkpoint.hpp"
#include "run/acting_copies.hpp"
#include "run/follower.hpp"

namespace canter {
namespace {

Learner& checked_for_background(Learner& learner) {
  learner.exploration();
  if (learner.ranks() != nullptr) fail("a distributed learner cannot learn in the background");
  if (learner.seats().has_other_players())
    fail(
        "a learner with a pool_size, or with frozen or assigned seats, cannot learn in the "
        "background");
  return learner;
}

}  // namespace

/// The public functions are for the caller's thread, and the private ones run on the learner's.
class Background::Trainer {
 public:
  Trainer(Learner& learner, const BackgroundOptions& options)
      : learner_(&checked_for_background(learner)),
        copies_(learner),
        spec_(copies_.newest().policy().spec()),
        ring_(spec_, checked(options).max_lag),
        unheard_(spec_),
        rng_(learner.describe().at("options").at("seed").get<std::uint64_t>(), 2 + learner.steps()),
        follower_(learner, spec_),
        followed_steps_(learner.steps()),
        updates_(learner.updates()),
        metrics_(learner.metrics()) {
    clock_.advance(learner.steps());
    rows_.reserve(spec_.rows());
    const NeuralPolicy& policy = copies_.newest().policy();
    for (int row = 0; row < spec_.rows(); ++row)
      memory_.at(row, policy.networks(policy.groups()[row % spec_.n_agents()]).form.memory);
    thread_ = std::thread([this] { serve(); });
  }

  ~Trainer() {
    while (has_failed_ || unfinished_tasks_ > 0) {
      try {
        unfinished_tasks_ > 0 ? wait({}) : throw_any_error();
      } catch (const std::exception& error) {
        warn_quietly(fmt::format("learning in the background has failed: {}", error.what()));
      } catch (...) {
        warn_quietly("learning in the background has failed");
      }
    }
    change([&] { is_stopping_ = true; });
    thread_.join();
  }

  const Actions& act(const Batch& batch) {
    throw_any_error();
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
    for (int row = 0; row < batch.rows(); ++row) {
      batch.check_reward(row);
      if (batch.truncated(row)) batch.check(row, Moment::final);
    }
    has_pushed_ = !is_dropping_;
    if (has_pushed_) {
      ring_.back().after.copy_step(batch);
      ring_.push();
      clock_.advance(batch.steps());
    } else {
      dropped_steps_ += batch.steps();
      has_overflowed_ = true;
    }
    clock_.stand_at(batch);
    has_acted_ = false;
    throw_any_error();
  }

  void post(Task task) {
    if (!task) fail("the task is missing");
    change([&] {
      tasks_.emplace_back(ring_.pushed(), std::move(task));
      ++unfinished_tasks_;
    });
  }

  void wait(const std::function<void()>& heartbeat) {
    if (std::this_thread::get_id() == thread_.get_id()) return;  // one of the learner's callbacks
    for (bool is_done = false; !is_done;) {
      if (heartbeat) heartbeat();
      std::unique_lock lock(mutex_);
      changed_.notify_all();
      is_done = changed_.wait_for(lock, std::chrono::milliseconds(50), [&] {
        return is_idle_ && (has_failed_ || (ring_.size() == 0 && tasks_.empty()));
      });
    }
    throw_any_error();
  }

  NamedNumbers report() const {
    const std::scoped_lock lock(mutex_);
    NamedNumbers numbers;
    numbers["steps"] = static_cast<double>(steps());
    numbers["updates"] = static_cast<double>(updates_);
    numbers["lag"] = static_cast<double>(ring_.size());
    numbers["policy_lag"] = static_cast<double>(policy_lag_);
    numbers["hurried_steps"] = static_cast<double>(hurried_steps_);
    numbers["dropped_steps"] = static_cast<double>(dropped_steps_);
    for (const auto& [name, value] : metrics_) numbers[name] = value;
    return numbers;
  }

 private:
  struct Stopping {};

  template <class Change>
  void change(const Change& make) {
    const std::scoped_lock lock(mutex_);
    make();
    changed_.notify_all();
  }

  /// The learner's, once it has caught up.
  std::int64_t steps() const { return clock_.steps() + step_shift_; }

  void warn_quietly(const std::string& message) const try { learner_->warn(message); } catch (...) {
    print_warning(message);
  }

  void throw_any_error() {
    if (!has_failed_) return;
    const std::exception_ptr error = std::exchange(error_, nullptr);
    has_failed_ = false;
    std::rethrow_exception(error);
  }

  void check_fits(const Batch& batch) const {
    if (clock_.knows(batch)) return;
    spec_.check_trains_on(batch.spec());
    if (!std::ranges::equal(spec_.agents, batch.spec().agents, &AgentSpec::has_spaces_of))
      spec_.check_fits(batch.spec());
  }

  void serve() {
    auto outer = learner_->set_heartbeat([this] {
      if (is_stopping_) throw Stopping();
    });
    attempt([&] { pretrain(); });
    while (await_work()) {
      attempt([&] { pretrain(); });
      attempt([&] {
        while (has_step_due()) take_step();
      });
      attempt([&] {
        if (const Task task = next_task()) do_task(task);
      });
    }
    learner_->set_heartbeat(std::move(outer));
  }

  /// The caller never wakes this thread, which could then take the caller's own core. So it looks
  /// for steps by itself, and less often as they stay away. Returns false when it is to stop.
  bool await_work() {
    using namespace std::chrono_literals;
    std::unique_lock lock(mutex_);
    const auto has_work = [&] { return !has_failed_ && (ring_.size() > 0 || !tasks_.empty()); };
    is_idle_ = true;
    changed_.notify_all();
    for (auto pause = 200us; !is_stopping_ && !has_work(); pause = std::min(pause * 5 / 4, 5000us))
      changed_.wait_for(lock, pause);
    is_idle_ = false;
    return !is_stopping_;
  }

  /// Keeps the first error, and the thread then rests until the caller has had it.
  template <class Work>
  void attempt(const Work& work) {
    try {
      work();
    } catch (const Stopping&) {
      return;  // the learner finishes its update when it is next used
    } catch (...) {
      if (has_failed_) return;
      error_ = std::current_exception();
      has_failed_ = true;
    }
  }

  void pretrain() {
    while (learner_->is_pretraining()) {
      learner_->pretrain();
      publish();
    }
  }

  bool has_step_due() const {
    const std::scoped_lock lock(mutex_);
    return !is_stopping_ &&
           ring_.popped() < (tasks_.empty() ? ring_.pushed() : tasks_.front().first);
  }

  void take_step() {
    const StepRing::Step& step = ring_.front();
    const OnExit pop([&] {
      const std::int64_t lost =
          followed_steps_ + step.after.steps() - learner_->steps();  // to an error
      dropped_steps_ += lost;
      step_shift_ -= lost;
      followed_steps_ = learner_->steps();
      ring_.pop();
    });
    checked_for_background(*learner_);
    if (has_overflowed_ && !std::exchange(has_warned_, true)) {
      learner_->warn(fmt::format(
          "the loop is more than max_lag = {} passes ahead of the learner, so some steps are not "
          "learned from: see dropped_steps, and raise train_freq or use a smaller network",
          ring_.capacity()));
    }
    policy_lag_ = learner_->updates() - step.updates;
    if (follower_.take(step, /*in_haste=*/2 * ring_.size() > ring_.capacity()))
      hurried_steps_ += step.after.steps();
    if (learner_->updates() != updates_) publish();
  }

  Task next_task() {
    const std::scoped_lock lock(mutex_);
    if (tasks_.empty() || tasks_.front().first > ring_.popped()) return {};
    Task task = std::move(tasks_.front().second);
    tasks_.pop_front();
    return task;
  }

  void do_task(const Task& task) {
    const OnExit count([&] {
      step_shift_ +=
          learner_->steps() - std::exchange(followed_steps_, learner_->steps());  // as by a load
      --unfinished_tasks_;
    });
    task(*learner_);
    publish();
  }

  void publish() {
    copies_.publish(*learner_);
    const std::scoped_lock lock(mutex_);
    updates_ = learner_->updates();
    metrics_ = learner_->metrics();
  }

  Learner* learner_;
  ActingCopies copies_;
  EnvSpec spec_;
  StepRing ring_;

  // The caller's alone.
  Behavior unheard_;  // of a step that is dropped
  Rng rng_;
  RunClock clock_;
  RowMemory memory_;
  std::vector<int> rows_;
  bool has_acted_ = false;
  bool has_pushed_ = false;
  bool is_dropping_ = false;

  // The learner's thread's alone.
  Follower follower_;
  std::int64_t followed_steps_;
  bool has_warned_ = false;

  std::atomic<std::int64_t> step_shift_ = 0;
  std::atomic<std::int64_t> dropped_steps_ = 0;
  std::atomic<bool> has_overflowed_ = false;
  std::atomic<int> unfinished_tasks_ = 0;
  std::atomic<std::int64_t> policy_lag_ = 0;
  std::atomic<std::int64_t> hurried_steps_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_failed_ = false;  // and then the error is the caller's
  std::exception_ptr error_;

  // Under the mutex, which act and observe never take.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<std::int64_t, Task>> tasks_;  // each after so many steps
  std::int64_t updates_;
  NamedNumbers metrics_;
  bool is_idle_ = false;

  std::thread thread_;
};

Background::Background(Learner& learner, const BackgroundOptions& options)
    : trainer_(std::make_unique<Trainer>(learner, options)) {}
Background::~Background() = default;

const Actions& Background::act(const Batch& batch) { return trainer_->act(batch); }
void Background::observe(const Batch& batch) { trainer_->observe(batch); }
void Background::post(Task task) { trainer_->post(std::move(task)); }
void Background::wait(const std::function<void()>& heartbeat) { trainer_->wait(heartbeat); }
NamedNumbers Background::report() const { return trainer_->report(); }

void Background::save(const std::filesystem::path& path) {
  post([path](Learner& learner) { learner.save(path); });
}

void Background::checkpoint(const std::filesystem::path& path) {
  post([path](Learner& learner) { canter::checkpoint(path, learner); });
}

}  // namespace canter
