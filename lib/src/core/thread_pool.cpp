#include "canter/core/thread_pool.hpp"

#include <hwy/cache_control.h>

#include <chrono>
#include <condition_variable>
#include <utility>

#include "canter/core/error.hpp"
#include "canter/core/machine.hpp"
#include "core/os.hpp"

namespace canter {

/// In place of std::atomic's wait, which in GCC 12 loses wake-ups on every system but Linux.
class ThreadPool::Waiting {
 public:
  /// Jobs come microseconds apart during training, far less than a wake-up takes, so spin before
  /// sleeping. Yielding now and then keeps that cheap when threads outnumber cores.
  void await_change(const std::atomic<int>& value, int old) {
    const auto deadline = Clock::now() + std::chrono::microseconds(500);
    while (Clock::now() < deadline) {
      for (int spin = 0; spin < 256; ++spin) {
        if (value.load(std::memory_order_acquire) != old) return;
        hwy::Pause();
      }
      std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, [&] { return value != old; });
    --sleepers_;
  }

  /// After a value has changed.
  void wake() {
    if (sleepers_ == 0) return;
    std::unique_lock{mutex_}.unlock();  // so that none is between its last look and its sleep
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_ = 0;
};

ThreadPool::ThreadPool(int threads)
    : process_(os::process_id()), waiting_(std::make_unique<Waiting>()) {
  if (threads < 1 || threads > max_threads) {
    fail("threads must be from 1 to {}, not {}", max_threads, threads);
  }
  errors_.resize(threads);
  try {
    while (std::ssize(workers_) + 1 < std::min(threads, usable_cores()))
      workers_.emplace_back([this] { serve(); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  if (process_ != os::process_id()) {
    for (std::thread& worker : workers_) worker.detach();
    std::ignore = waiting_.release();  // it would wait for the parent's sleepers to leave
    return;
  }
  unclaimed_ = -1;
  waiting_->wake();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int lanes, const void* job, Call call) {
  if (workers_.empty() || process_ != os::process_id()) {
    for (int lane = 0; lane < lanes; ++lane) call(job, lane);
    return;
  }
  const std::scoped_lock lock(busy_);
  job_ = job;
  call_ = call;
  lanes_ = lanes;
  if (Clock::now() < alone_until_) {
    for (int lane = 0; lane < lanes; ++lane) attempt(lane);
  } else {
    run_together();
  }

  std::exception_ptr first;
  for (std::exception_ptr& error : errors_) {
    if (!first) first = error;
    error = nullptr;
  }
  if (first) std::rethrow_exception(first);
}

void ThreadPool::run_together() {
  using namespace std::chrono_literals;
  const auto began = Clock::now();
  unfinished_ = lanes_ - 1;
  unclaimed_ = lanes_ - 1;
  waiting_->wake();
  const auto woken = Clock::now();
  attempt(0);
  const int own = 1 + take_lanes();
  const auto worked = Clock::now();
  for (int left = unfinished_; left != 0; left = unfinished_)
    waiting_->await_change(unfinished_, left);
  const auto ended = Clock::now();

  // After a loss it works alone for 50 times as long, so trying again costs about 2%.
  const auto alone = (worked - woken) * lanes_ / own;
  saved_ = std::min<Clock::duration>(saved_ + alone - (ended - began), 20ms);
  if (saved_ >= -200us) return;
  alone_until_ = ended + std::min<Clock::duration>(-50 * std::exchange(saved_, {}), 1s);
}

int ThreadPool::take_lanes() {
  int taken = 0;
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    attempt(lanes_ - left);
    if (--unfinished_ == 0) waiting_->wake();
    ++taken;
    left = unclaimed_;
  }
  return taken;
}

void ThreadPool::serve() {
  while (unclaimed_ >= 0) {
    waiting_->await_change(unclaimed_, 0);
    take_lanes();
  }
}

void ThreadPool::attempt(int lane) noexcept {
  try {
    call_(job_, lane);
  } catch (...) {
    errors_[lane] = std::current_exception();
  }
}

}  // namespace canter
