#pragma once

#include <algorithm>
#include <climits>
#include <functional>
#include <vector>

#include "canter/core/thread_pool.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

/// Cuts each group's rows into pieces that suit its networks, and deals them to threads.
class Pieces {
 public:
  struct Piece {
    int group;
    Slice slice;
  };

  /// The pool must outlive this.
  Pieces(const NeuralPolicy& policy, ThreadPool& pool)
      : pool_(&pool), group_rows_(policy.n_groups()) {
    for (int group = 0; group < policy.n_groups(); ++group)
      costs_.push_back(cost_of(policy.networks(group)));
  }

  void clear() {
    pieces_.clear();
    std::ranges::fill(group_rows_, 0);
    work_ = 0;
    concurrent_ = true;
  }

  void add(int group, Slice slice) {
    if (slice.rows == 0) return;
    const Cost& cost = costs_[group];
    Index count = ceil_div(slice.rows, cost.most_rows);
    if (const int lanes = pool_->size(); lanes > 1 && cost.is_concurrent)
      count =
          std::max(count, std::min(lanes * ceil_div(count, lanes), slice.rows / cost.least_rows));
    for (Index i = 0, first = 0; i < count; ++i) {
      const Index end = slice.rows * (i + 1) / count;
      pieces_.push_back(
          {.group = group, .slice = {.first = slice.first + first, .rows = end - first}});
      first = end;
    }
    group_rows_[group] += static_cast<double>(slice.rows);
    work_ += cost.of_row * static_cast<double>(slice.rows);
    concurrent_ = concurrent_ && cost.is_concurrent;
  }

  /// How many rows each group has.
  std::span<double> group_rows() { return group_rows_; }

  /// Calls `work(thread, piece)` for each. If that would take long it is done in rounds, with a
  /// call of the heartbeat between them.
  template <class Work>
  void run(const Work& work, const std::function<void()>& heartbeat = {}) const {
    const Index count = std::ssize(pieces_);
    const bool is_shared = concurrent_ && work_ >= 2 * least_work;
    const Index lanes = is_shared ? pool_->size() : 1;
    const Index rounds = 1 + static_cast<Index>(work_ / most_work);
    const Index at_a_time = rounds == 1 ? count : lanes * ceil_div(count, lanes * rounds);
    for (Index first = 0; first < count; first += at_a_time) {
      if (first > 0 && heartbeat) heartbeat();
      const auto one = [&](int thread, Index i) { work(thread, pieces_[first + i]); };
      const Index size = std::min(at_a_time, count - first);
      if (is_shared) pool_->for_each(size, one);
      for (Index i = 0; !is_shared && i < size; ++i) one(0, i);
    }
  }

 private:
  // In multiply-adds of forward passes.
  static constexpr double least_work = 5e5;  // less takes no longer than handing it to a thread
  static constexpr double most_work = 3e9;   // a fraction of a second, with its backward pass

  struct Cost {
    double of_row;
    Index least_rows;  // of a piece that is cut for a thread's sake
    Index most_rows;
    bool is_concurrent;
  };

  static Cost cost_of(const GroupNetworks& group) {
    const double row = std::max(1.0, group.multiply_adds());
    const Index whole = group.networks[0]->may_cut_batches()
                            ? std::max<Index>(256, static_cast<Index>(most_work / row))
                            : INT_MAX;
    const Index wanted = group.piece_rows();
    return {.of_row = row,
            .least_rows = std::clamp<Index>(static_cast<Index>(least_work / row), 32, 128),
            .most_rows = wanted > 0 ? wanted : whole,
            .is_concurrent = wanted > 0};
  }

  ThreadPool* pool_;
  std::vector<Cost> costs_;  // by group
  std::vector<Piece> pieces_;
  std::vector<double> group_rows_;
  double work_ = 0;
  bool concurrent_ = true;
};

/// What one thread needs for a piece of one group.
template <class Workspace>
class Workspaces {
 public:
  /// From `make(group, thread)`.
  template <class Make>
  Workspaces(const NeuralPolicy& policy, const ThreadPool& pool, const Make& make)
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
