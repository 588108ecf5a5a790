#include "canter/replay/columns.hpp"

namespace canter {

void Columns::add(std::string name, DType dtype, Index width) {
  columns_.emplace_back(std::move(name), Tensor(dtype, {rows(), width}));
}

void Columns::resize(Index rows) {
  for (auto& [name, column] : columns_) column.resize(rows);
}

void Columns::reserve(Index rows) {
  for (auto& [name, column] : columns_) column.reserve(rows);
}

void Columns::persist(const Archive& archive) {
  for (auto& [name, column] : columns_) {
    archive.resizable(name, column);
    archive.check(column.rows() == rows(), name);
  }
}

}  // namespace canter
