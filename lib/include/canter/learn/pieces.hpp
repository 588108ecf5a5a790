#pragma once

#include <algorithm>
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

  /// The policy and the pool must outlive this.
  Pieces(const NeuralPolicy& policy, ThreadPool& pool)
      : policy_(&policy), pool_(&pool), group_rows_(policy.n_groups()) {}

  void clear() {
    pieces_.clear();
    std::ranges::fill(group_rows_, 0);
    rows_ = 0;
    concurrent_ = true;
  }

  void add(int group, Slice slice) {
    if (slice.rows == 0) return;
    const Index wanted = policy_->networks(group).piece_rows();
    const int threads = pool_->size();
    Index count = 1;
    if (wanted > 0) {
      count = ceil_div(slice.rows, wanted);
      if (threads > 1)
        count = std::min(threads * ceil_div(count, threads), ceil_div(slice.rows, least_rows));
    }
    for (Index i = 0, first = 0; i < count; ++i) {
      const Index end = slice.rows * (i + 1) / count;
      pieces_.push_back(
          {.group = group, .slice = {.first = slice.first + first, .rows = end - first}});
      first = end;
    }
    group_rows_[group] += static_cast<double>(slice.rows);
    rows_ += slice.rows;
    concurrent_ = concurrent_ && wanted > 0;
  }

  /// How many rows each group has.
  std::span<double> group_rows() { return group_rows_; }

  /// Calls `work(thread, piece)` for each.
  template <class Work>
  void run(const Work& work) const {
    if (concurrent_ && rows_ >= 2 * least_rows) {
      pool_->for_each(std::ssize(pieces_), [&](int thread, Index i) { work(thread, pieces_[i]); });
    } else {
      for (const Piece& piece : pieces_) work(0, piece);
    }
  }

 private:
  static constexpr Index least_rows = 32;  // fewer take less time than handing them over

  const NeuralPolicy* policy_;
  ThreadPool* pool_;
  std::vector<Piece> pieces_;
  std::vector<double> group_rows_;
  Index rows_ = 0;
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
