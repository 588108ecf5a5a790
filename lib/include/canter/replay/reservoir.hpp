#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "canter/core/random.hpp"

namespace canter {

/// A uniform sample of a stream of rows, in bounded memory (Vitter 1985, algorithm R).
class Reservoir {
 public:
  Reservoir(Index capacity, Index width) : capacity_(capacity), rows_(DType::float32, {0, width}) {}

  /// Counts one more row of the stream, and returns where to write it if it is kept.
  std::optional<std::span<float>> offer(Rng& rng) {
    const auto slot = seen_ < capacity_ ? seen_ : static_cast<Index>(rng() % (seen_ + 1));
    ++seen_;
    if (slot >= capacity_) return std::nullopt;
    if (slot == rows_.rows()) rows_.resize(slot + 1);
    return rows_.row<float>(slot);
  }

  const Tensor& rows() const { return rows_; }

  /// Gives the memory back too.
  void clear() { *this = Reservoir(capacity_, rows_.width()); }

  void persist(const Archive& archive) {
    archive.count("seen", seen_);
    archive.resizable("rows", rows_);
    archive.check(rows_.rows() == std::min<Index>(seen_, capacity_), "rows");
  }

 private:
  Index capacity_;
  std::int64_t seen_ = 0;
  Tensor rows_;
};

}  // namespace canter
