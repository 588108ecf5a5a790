#include "canter/replay/reservoir.hpp"

namespace canter {

std::optional<std::span<float>> Reservoir::offer(Rng& rng) {
  const auto slot = seen_ < capacity_ ? seen_ : static_cast<Index>(rng() % (seen_ + 1));
  ++seen_;
  if (slot >= capacity_) return std::nullopt;
  if (slot == rows_.rows()) rows_.resize(slot + 1);
  return rows_.row<float>(slot);
}

void Reservoir::persist(const Archive& archive) {
  archive.count("seen", seen_);
  archive.resizable("rows", rows_);
  archive.check(rows_.rows() == std::min<Index>(seen_, capacity_), "rows");
}

}  // namespace canter
