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
  std::optional<std::span<float>> offer(Rng& rng);

  const Tensor& rows() const { return rows_; }

  /// Gives the memory back too.
  void clear() { *this = Reservoir(capacity_, rows_.width()); }

  void persist(const Archive& archive);

 private:
  Index capacity_;
  std::int64_t seen_ = 0;
  Tensor rows_;
};

}  // namespace canter
