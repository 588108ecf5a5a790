#include "canter/core/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "canter/core/error.hpp"

namespace canter {
namespace {

/// Jobs come microseconds apart during training, far less than a wake-up takes, so spin before
/// sleeping. Yielding now and then keeps that cheap when threads outnumber cores.
void await_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(500);
  while (Clock::now() < deadline) {
    for (int spin = 0; spin < 256; ++spin) {
      if (value.load(std::memory_order_acquire) != old) return;
      hwy::Pause();
    }
    std::this_thread::yield();
  }
  value.wait(old, std::memory_order_acquire);
}

}  // namespace

ThreadPool::ThreadPool(int threads) : process_(getpid()) {
  if (threads < 1 || threads > max_threads) {
    fail("threads must be from 1 to {}, not {}", max_threads, threads);
  }
  errors_.resize(threads);
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  call_ = nullptr;
  ++started_;
  started_.notify_all();
  for (std::thread& worker : workers_) process_ == getpid() ? worker.join() : worker.detach();
}

void ThreadPool::run(const void* job, Call call) {
  if (process_ != getpid()) {
    for (int thread = 0; thread < size(); ++thread) call(job, thread);
    return;
  }
  const std::scoped_lock lock(busy_);
  job_ = job;
  call_ = call;
  running_ = size() - 1;
  ++started_;
  started_.notify_all();
  attempt(0);
  for (std::uint32_t left = running_; left != 0; left = running_) await_change(running_, left);

  std::exception_ptr first;
  for (std::exception_ptr& error : errors_) {
    if (!first) first = error;
    error = nullptr;
  }
  if (first) std::rethrow_exception(first);
}

void ThreadPool::serve(int thread) {
  for (std::uint32_t served = 0;; ++served) {
    await_change(started_, served);
    if (call_ == nullptr) return;
    attempt(thread);
    if (--running_ == 0) running_.notify_one();
  }
}

void ThreadPool::attempt(int thread) noexcept {
  try {
    call_(job_, thread);
  } catch (...) {
    errors_[thread] = std::current_exception();
  }
}

}  // namespace canter
