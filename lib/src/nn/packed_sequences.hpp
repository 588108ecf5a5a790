#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "canter/core/array.hpp"

namespace canter::native {

/// Sequences of consecutive rows, ordered step by step and, within a step, from the longest to the
/// shortest. Those that go on are then always the first of the step before.
///
/// Their states are numbered in that order, after one initial state for each.
class PackedSequences {
 public:
  /// `starts(row)` says whether a row after the first begins a sequence.
  template <class Starts>
  void assign(Index rows, const Starts& starts) {
    for (auto* list : {&firsts_, &order_, &blocks_}) {
      list->clear();
      list->reserve(rows + 2);
    }
    for (Index row = 0; row < rows; ++row) {
      if (row == 0 || starts(row)) firsts_.push_back(row);
    }
    order_.resize(firsts_.size());
    firsts_.push_back(rows);
    std::iota(order_.begin(), order_.end(), 0);
    if (count() < rows) {
      std::ranges::sort(order_, {}, [&](Index i) { return std::pair(-length_of(i), i); });
    }
    blocks_.push_back(0);
    blocks_.push_back(count());
    for (Index going = count(); going > 0;) {
      blocks_.push_back(blocks_.back() + going);
      while (going > 0 && length(going - 1) == steps()) --going;
    }
  }

  Index count() const { return std::ssize(order_); }
  Index steps() const { return std::ssize(blocks_) - 2; }
  /// How many sequences have this step.
  Index width(Index step) const { return blocks_[step + 2] - blocks_[step + 1]; }
  /// The numbers of the first sequence's states on either side of a step.
  Index before(Index step) const { return blocks_[step]; }
  Index after(Index step) const { return blocks_[step + 1]; }

  // Of the sequence in the `place`-th place.
  Index sequence(Index place) const { return order_[place]; }
  Index first_row(Index place) const { return firsts_[order_[place]]; }
  Index length(Index place) const { return length_of(order_[place]); }
  Index last_state(Index place) const { return after(length(place) - 1) + place; }

 private:
  Index length_of(Index sequence) const { return firsts_[sequence + 1] - firsts_[sequence]; }

  std::vector<Index> firsts_;
  std::vector<Index> order_;
  std::vector<Index> blocks_;  // where each step's states begin, after the initial ones
};

}  // namespace canter::native
