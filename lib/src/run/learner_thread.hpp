#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "canter/run/background.hpp"
#include "run/acting_copies.hpp"
#include "run/follower.hpp"

namespace canter {

/// Throws unless the learner can learn from steps that a copy of its policy has taken.
Learner& checked_for_background(Learner& learner);

/// Takes steps from a ring to a learner, does tasks between them, and publishes each new policy.
/// The public functions are for the caller's thread.
class LearnerThread {
 public:
  using Task = Background::Task;

  LearnerThread(Learner& learner, const EnvSpec& spec, StepRing& ring, ActingCopies& copies);
  LearnerThread(const LearnerThread&) = delete;
  LearnerThread& operator=(const LearnerThread&) = delete;
  ~LearnerThread();

  // These three take no lock.
  void throw_any_error();
  void count_overflow(int steps) {
    dropped_steps_ += steps;
    has_overflowed_ = true;
  }
  /// What errors and loads have added to the learner's steps, beside those of the ring.
  std::int64_t step_shift() const { return step_shift_; }

  void post(Task task);
  void wait(const std::function<void()>& heartbeat);
  NamedNumbers report(std::int64_t steps) const;

 private:
  struct Stopping {};

  template <class Change>
  void change(const Change& make) {
    const std::scoped_lock lock(mutex_);
    make();
    changed_.notify_all();
  }

  void warn_quietly(const std::string& message) const;

  // The rest run on the learner's thread.
  void serve();
  bool await_work();
  template <class Work>
  void attempt(const Work& work);
  void pretrain();
  bool has_step_due() const;
  void take_step();
  Task next_task();
  void do_task(const Task& task);
  void publish();

  Learner* learner_;
  StepRing* ring_;
  ActingCopies* copies_;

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

}  // namespace canter
