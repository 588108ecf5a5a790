#pragma once

#include <string>
#include <utility>
#include <vector>

#include "canter/core/archive.hpp"

namespace canter {

/// Named arrays with a row for each entry.
class Columns {
 public:
  /// Columns are numbered in the order that they were added.
  void add(std::string name, DType dtype, Index width = 1);

  Tensor& operator[](int column) { return columns_[column].second; }
  const Tensor& operator[](int column) const { return columns_[column].second; }

  Index rows() const { return columns_.empty() ? 0 : (*this)[0].rows(); }
  Index row_bytes() const {
    Index bytes = 0;
    for (const auto& [name, column] : columns_) bytes += column.width() * size_of(column.dtype());
    return bytes;
  }

  void resize(Index rows);

  void reserve(Index rows);

  void persist(const Archive& archive);

 private:
  std::vector<std::pair<std::string, Tensor>> columns_;
};

}  // namespace canter
