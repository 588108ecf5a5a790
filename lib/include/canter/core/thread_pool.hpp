#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "canter/core/array.hpp"

namespace canter {

/// A team of threads, the caller's among them. Work is divided by position into a fixed number of
/// lanes, so a result depends on that number, but not on timing nor on which thread takes a lane.
/// That lets the pool start no more threads than there are cores, and leave them out while waiting
/// for them costs more than they save, as on a busy machine.
class ThreadPool {
 public:
  static constexpr int max_threads = 1024;

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The number of lanes.
  int size() const { return static_cast<int>(errors_.size()); }

  /// Calls `work(lane, i)` for each i in [0, count), giving each lane one consecutive run. Returns
  /// when all have ended, and rethrows the exception of the lowest lane that threw.
  template <class Work>
  void for_each(Index count, const Work& work) {
    const auto lanes = static_cast<int>(std::min<Index>(size(), count));
    const auto share = [&](int lane) {
      const Index end = count * (lane + 1) / lanes;
      for (Index i = count * lane / lanes; i < end; ++i) work(lane, i);
    };
    if (lanes == 1) share(0);
    if (lanes <= 1) return;
    run(lanes, &share,
        [](const void* job, int lane) { (*static_cast<decltype(&share)>(job))(lane); });
  }

 private:
  using Call = void (*)(const void* job, int lane);
  using Clock = std::chrono::steady_clock;

  class Waiting;

  void run(int lanes, const void* job, Call call);
  void run_together();
  /// Returns how many it took.
  int take_lanes();
  void serve();
  void attempt(int lane) noexcept;
  void stop();

  int process_;  // a forked child has none of the threads
  std::unique_ptr<Waiting> waiting_;
  std::mutex busy_;
  const void* job_ = nullptr;
  Call call_ = nullptr;
  int lanes_ = 0;
  Clock::duration saved_{};  // by the workers lately, less the time spent waiting for them
  Clock::time_point alone_until_;
  std::vector<std::exception_ptr> errors_;
  std::vector<std::thread> workers_;
  alignas(64) std::atomic<int> unclaimed_ = 0;  // lanes; negative once it is stopping
  alignas(64) std::atomic<int> unfinished_ = 0;
};

}  // namespace canter
