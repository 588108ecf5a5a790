#pragma once

#include <algorithm>
#include <vector>

#include "canter/core/thread_pool.hpp"
#include "canter/policy/group_networks.hpp"

namespace canter {

/// Cuts each group's rows into pieces that suit its networks, and deals them to threads.
class Pieces {
 public:
  struct Piece {
    int group;
    Slice slice;
  };

  void clear() {
    pieces_.clear();
    rows_ = 0;
    concurrent_ = true;
  }

  void add(int group, const GroupNetworks& networks, Slice slice, int threads) {
    if (slice.rows == 0) return;
    const Index wanted = networks.piece_rows();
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
    rows_ += slice.rows;
    concurrent_ = concurrent_ && wanted > 0;
  }

  /// Calls `work(thread, piece)` for each.
  template <class Work>
  void run(ThreadPool& pool, const Work& work) const {
    if (concurrent_ && rows_ >= 2 * least_rows) {
      pool.for_each(std::ssize(pieces_), [&](int thread, Index i) { work(thread, pieces_[i]); });
    } else {
      for (const Piece& piece : pieces_) work(0, piece);
    }
  }

 private:
  static constexpr Index least_rows = 32;  // fewer take less time than handing them over

  std::vector<Piece> pieces_;
  Index rows_ = 0;
  bool concurrent_ = true;
};

}  // namespace canter
