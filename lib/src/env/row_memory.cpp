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

}  // namespace canter
