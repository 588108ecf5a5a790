#pragma once

#include <algorithm>
#include <climits>
#include <functional>
#include <vector>

#include "canter/core/thread_pool.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

/// Cuts each group's rows into microbatches that suit its networks, and shares them among threads.
class Microbatches {
 public:
  struct Part {
    int group;
    Slice slice;
  };

  /// The pool must outlive this.
  Microbatches(const NeuralPolicy& policy, ThreadPool& pool);

  void clear();

  struct Cutting {
    bool is_whole = false;  ///< and so kept on the caller's thread
    Index rows_each = 1;    ///< that an entry of the slice stands for
  };

  void add(int group, Slice slice) { add(group, slice, {}, std::identity()); }

  /// `boundary(place)` is the first place from there on where the slice may be cut.
  template <class Boundary>
  void add(int group, Slice slice, Cutting cutting, const Boundary& boundary) {
    if (slice.rows == 0) return;
    const Cost& cost = costs_[group];
    const bool is_concurrent = cost.is_concurrent && !cutting.is_whole;
    const Index rows = slice.rows * cutting.rows_each;
    Index count = cutting.is_whole ? 1 : ceil_div(rows, cost.most_rows);
    if (const int lanes = pool_->size(); lanes > 1 && is_concurrent)
      count = std::max(count, std::min(lanes * ceil_div(count, lanes), rows / cost.least_rows));
    for (Index i = 0, first = slice.first; i < count; ++i) {
      const Index end = boundary(slice.first + slice.rows * (i + 1) / count);
      if (end > first)
        parts_.push_back({.group = group, .slice = {.first = first, .rows = end - first}});
      first = end;
    }

    cost_ += cost.of_row * static_cast<double>(rows);
    concurrent_ = concurrent_ && is_concurrent;
  }

  /// Calls `pass(thread, part)` for each. If that would take long it is done in rounds, with a
  /// call of the heartbeat between them.
  template <class Pass>
  void run(const Pass& pass, const std::function<void()>& heartbeat = {}) const {
    const Index count = std::ssize(parts_);
    const bool is_shared = concurrent_ && cost_ >= 2 * least_cost;
    const Index lanes = is_shared ? pool_->size() : 1;
    const Index rounds = 1 + static_cast<Index>(cost_ / most_cost);
    const Index at_a_time = rounds == 1 ? count : lanes * ceil_div(count, lanes * rounds);
    for (Index first = 0; first < count; first += at_a_time) {
      if (first > 0 && heartbeat) heartbeat();
      const auto one = [&](int thread, Index i) { pass(thread, parts_[first + i]); };
      const Index size = std::min(at_a_time, count - first);
      if (is_shared) pool_->for_each(size, one);
      for (Index i = 0; !is_shared && i < size; ++i) one(0, i);
    }
  }

 private:
  // In multiply-adds of forward passes.
  static constexpr double least_cost = 5e5;  // less takes no longer than handing it to a thread
  static constexpr double most_cost = 3e9;   // a fraction of a second, with its backward pass

  struct Cost {
    double of_row;
    Index least_rows;  // of one that is cut for a thread's sake
    Index most_rows;
    bool is_concurrent;
  };

  static Cost cost_of(const GroupNetworks& group);

  ThreadPool* pool_;
  std::vector<Cost> costs_;  // by group
  std::vector<Part> parts_;

  double cost_ = 0;
  bool concurrent_ = true;
};

/// What one thread needs for a microbatch of one group.
template <class Workspace>
class PerThread {
 public:
  /// From `make(group, thread)`.
  template <class Make>
  PerThread(const NeuralPolicy& policy, const ThreadPool& pool, const Make& make)
      : threads_(pool.size()) {
    for (int group = 0; group < policy.n_groups(); ++group) {
      for (int thread = 0; thread < threads_; ++thread) all_.push_back({make(group, thread)});
    }
  }

  Workspace& operator()(int group, int thread) { return all_[group * threads_ + thread].workspace; }

 private:
  struct alignas(64) Padded {  // so that threads share no cache line
    Workspace workspace;
  };

  int threads_;
  std::vector<Padded> all_;
};

}  // namespace canter
