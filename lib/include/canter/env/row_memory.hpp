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
  std::span<float> at(int row, Index size) {
    if (row >= std::ssize(rows_)) rows_.resize(row + 1);
    if (std::ssize(rows_[row]) != size) rows_[row].assign(size, 0);
    return rows_[row];
  }

  /// For a decision that is due: zeros if it is the row's first in its episode.
  std::span<float> recall(const Batch& batch, int row, Index size) {
    const auto numbers = at(row, size);
    if (batch.is_first(row)) std::ranges::fill(numbers, 0.0F);
    return numbers;
  }

  /// How many numbers a row's player has asked for.
  Index size(int row) const { return row < std::ssize(rows_) ? std::ssize(rows_[row]) : 0; }

  void clear() { rows_.clear(); }

  void persist(const Archive& archive) {
    std::vector<std::int64_t> sizes;
    std::vector<float> values;
    for (const std::vector<float>& row : rows_) {
      sizes.push_back(std::ssize(row));
      values.insert(values.end(), row.begin(), row.end());
    }
    archive.resizable("sizes", sizes);
    archive.resizable("values", values);
    rows_.clear();
    for (auto next = values.begin(); const std::int64_t size : sizes) {
      archive.check(size >= 0 && size <= values.end() - next, "sizes");
      rows_.emplace_back(next, next + size);
      next += size;
    }
  }

 private:
  std::vector<std::vector<float>> rows_;
};

}  // namespace canter
