#include "run/learner_thread.hpp"

#include <chrono>

#include "canter/core/on_exit.hpp"

namespace canter {

Learner& checked_for_background(Learner& learner) {
  learner.exploration();
  if (learner.ranks() != nullptr) fail("a distributed learner cannot learn in the background");
  if (learner.seats().has_other_players())
    fail(
        "a learner with a pool_size, or with frozen or assigned seats, cannot learn in the "
        "background");
  return learner;
}

LearnerThread::LearnerThread(Learner& learner, const EnvSpec& spec, StepRing& ring,
                             ActingCopies& copies)
    : learner_(&learner),
      ring_(&ring),
      copies_(&copies),
      follower_(learner, spec),
      followed_steps_(learner.steps()),
      updates_(learner.updates()),
      metrics_(learner.metrics()),
      thread_([this] { serve(); }) {}

LearnerThread::~LearnerThread() {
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

void LearnerThread::post(Task task) {
  if (!task) fail("the task is missing");
  change([&] {
    tasks_.emplace_back(ring_->pushed(), std::move(task));
    ++unfinished_tasks_;
  });
}

void LearnerThread::wait(const std::function<void()>& heartbeat) {
  if (std::this_thread::get_id() == thread_.get_id()) return;  // one of the learner's callbacks
  for (bool is_done = false; !is_done;) {
    if (heartbeat) heartbeat();
    std::unique_lock lock(mutex_);
    changed_.notify_all();
    is_done = changed_.wait_for(lock, std::chrono::milliseconds(50), [&] {
      return is_idle_ && (has_failed_ || (ring_->size() == 0 && tasks_.empty()));
    });
  }
  throw_any_error();
}

NamedNumbers LearnerThread::report(std::int64_t steps) const {
  const std::scoped_lock lock(mutex_);
  NamedNumbers numbers;
  numbers["steps"] = static_cast<double>(steps);
  numbers["updates"] = static_cast<double>(updates_);
  numbers["lag"] = static_cast<double>(ring_->size());
  numbers["policy_lag"] = static_cast<double>(policy_lag_);
  numbers["hurried_steps"] = static_cast<double>(hurried_steps_);
  numbers["dropped_steps"] = static_cast<double>(dropped_steps_);
  for (const auto& [name, value] : metrics_) numbers[name] = value;
  return numbers;
}

void LearnerThread::warn_quietly(const std::string& message) const try {
  learner_->warn(message);
} catch (...) {
  print_warning(message);
}

void LearnerThread::throw_any_error() {
  if (!has_failed_) return;
  const std::exception_ptr error = std::exchange(error_, nullptr);
  has_failed_ = false;
  std::rethrow_exception(error);
}

void LearnerThread::serve() {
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
bool LearnerThread::await_work() {
  using namespace std::chrono_literals;
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return !has_failed_ && (ring_->size() > 0 || !tasks_.empty()); };
  is_idle_ = true;
  changed_.notify_all();
  for (auto pause = 200us; !is_stopping_ && !has_work(); pause = std::min(pause * 5 / 4, 5000us))
    changed_.wait_for(lock, pause);
  is_idle_ = false;
  return !is_stopping_;
}

/// Keeps the first error, and the thread then rests until the caller has had it.
template <class Work>
void LearnerThread::attempt(const Work& work) {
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

void LearnerThread::pretrain() {
  while (learner_->is_pretraining()) {
    learner_->pretrain();
    publish();
  }
}

bool LearnerThread::has_step_due() const {
  const std::scoped_lock lock(mutex_);
  return !is_stopping_ &&
         ring_->popped() < (tasks_.empty() ? ring_->pushed() : tasks_.front().first);
}

void LearnerThread::take_step() {
  const StepRing::Step& step = ring_->front();
  const OnExit pop([&] {
    const std::int64_t lost =
        followed_steps_ + step.after.steps() - learner_->steps();  // to an error
    dropped_steps_ += lost;
    step_shift_ -= lost;
    followed_steps_ = learner_->steps();
    ring_->pop();
  });
  checked_for_background(*learner_);
  if (has_overflowed_ && !std::exchange(has_warned_, true)) {
    learner_->warn(fmt::format(
        "the loop is more than max_lag = {} passes ahead of the learner, so some steps are not "
        "learned from: see dropped_steps, and raise train_freq or use a smaller network",
        ring_->capacity()));
  }
  policy_lag_ = learner_->updates() - step.updates;
  if (follower_.take(step, /*in_haste=*/2 * ring_->size() > ring_->capacity()))
    hurried_steps_ += step.after.steps();
  if (learner_->updates() != updates_) publish();
}

LearnerThread::Task LearnerThread::next_task() {
  const std::scoped_lock lock(mutex_);
  if (tasks_.empty() || tasks_.front().first > ring_->popped()) return {};
  Task task = std::move(tasks_.front().second);
  tasks_.pop_front();
  return task;
}

void LearnerThread::do_task(const Task& task) {
  const OnExit count([&] {
    step_shift_ +=
        learner_->steps() - std::exchange(followed_steps_, learner_->steps());  // as by a load
    --unfinished_tasks_;
  });
  task(*learner_);
  publish();
}

void LearnerThread::publish() {
  copies_->publish(*learner_);
  const std::scoped_lock lock(mutex_);
  updates_ = learner_->updates();
  metrics_ = learner_->metrics();
}

}  // namespace canter
