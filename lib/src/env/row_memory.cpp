#include "canter/env/row_memory.hpp"

namespace canter {

void RowMemory::persist(const Archive& archive) {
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

std::span<float> RowMemory::at(int row, Index size) {
  if (row >= std::ssize(rows_)) rows_.resize(row + 1);
  if (std::ssize(rows_[row]) != size) rows_[row].assign(size, 0);
  return rows_[row];
}

std::span<float> RowMemory::recall(const Batch& batch, int row, Index size) {
  const auto numbers = at(row, size);
  if (batch.is_first(row)) std::ranges::fill(numbers, 0.0F);
  return numbers;
}

void RowMemory::clear() { rows_.clear(); }

}  // namespace canter
