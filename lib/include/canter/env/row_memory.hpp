#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "canter/env/batch.hpp"

namespace canter {

/// What the player of each row of a batch carries from one decision to the next.
class RowMemory {
 public:
  /// A row's numbers. They are zeros at first, and if the player asks for another size.
  std::span<float> at(int row, Index size);

  /// For a decision that is due: zeros if it is the row's first in its episode.
  std::span<float> recall(const Batch& batch, int row, Index size);

  /// How many numbers a row's player has asked for.
  Index size(int row) const { return row < std::ssize(rows_) ? std::ssize(rows_[row]) : 0; }

  void clear();

  void persist(const Archive& archive);

 private:
  std::vector<std::vector<float>> rows_;
};

}  // namespace canter
