#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "canter/core/array.hpp"

namespace canter {

/// A fixed team of threads, the caller's among them. Work is dealt by position, never stolen, so a
/// result depends on the number of threads but not on their timing. One thread starts none.
class ThreadPool {
 public:
  static constexpr int max_threads = 1024;

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(errors_.size()); }

  /// Calls `work(thread, i)` for each i in [0, count), giving each thread one consecutive run.
  /// Returns when all have ended, and rethrows the exception of the lowest thread that threw.
  template <class Work>
  void for_each(Index count, const Work& work) {
    const Index threads = std::min<Index>(size(), count);
    const auto share = [&](int thread) {
      if (thread >= threads) return;
      const Index end = count * (thread + 1) / threads;
      for (Index i = count * thread / threads; i < end; ++i) work(thread, i);
    };
    if (threads <= 1) return share(0);
    run(&share, [](const void* job, int thread) { (*static_cast<decltype(&share)>(job))(thread); });
  }

 private:
  using Call = void (*)(const void* job, int thread);

  void run(const void* job, Call call);
  void serve(int thread);
  void attempt(int thread) noexcept;
  void stop();

  int process_;  // a forked child has none of the threads
  std::mutex busy_;
  const void* job_ = nullptr;
  Call call_ = nullptr;
  std::vector<std::exception_ptr> errors_;
  std::vector<std::thread> workers_;
  alignas(64) std::atomic<std::uint32_t> started_{0};
  alignas(64) std::atomic<std::uint32_t> running_{0};
};

}  // namespace canter
