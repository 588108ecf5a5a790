#include "canter/replay/frame_pool.hpp"

namespace canter {

int FramePool::add(std::span<const std::byte> bytes) {
  if (free_.empty()) {
    if (size() == INT_MAX) fail("a replay buffer holds too many frames to number");
    if ((size() & mask()) == 0) chunks_.push_back(new_chunk());
    free_.push_back(static_cast<int>(size()));
    references_.push_back(0);
  }
  const int frame = free_.back();
  free_.pop_back();
  std::ranges::copy(bytes, chunks_[frame >> shift_].row_bytes(frame & mask()).begin());
  return share(frame);
}

void FramePool::persist(const Archive& archive, bool is_float64) {
  if (archive.is_loading()) return load(archive, is_float64);
  for (Index i = 0; i < std::ssize(chunks_); ++i) {
    Tensor used = chunks_[i];
    used.resize(std::min(used.rows(), size() - (i << shift_)));
    archive(std::to_string(i), used);
  }
}

void FramePool::collect() {
  free_.clear();
  for (int frame = 0; frame < size(); ++frame) {
    if (references_[frame] == 0) free_.push_back(frame);
  }
}

void FramePool::load(const Archive& archive, bool is_float64) {
  *this = FramePool(frame_bytes_);
  const Index count = std::ssize(archive.names());
  const bool widens = is_float64 && count > 0 && 2 * archive.read("0").width() == frame_bytes_;
  Tensor chunk(DType::uint8, {0, widens ? frame_bytes_ / 2 : frame_bytes_});
  std::vector<double> wide(widens ? frame_bytes_ / sizeof(double) : 0);
  for (Index i = 0; i < count; ++i) {
    archive.resizable(std::to_string(i), chunk);
    for (Index row = 0; row < chunk.rows(); ++row) {
      const std::span<const std::byte> frame = chunk.row_bytes(row);
      if (widens)
        std::copy_n(reinterpret_cast<const float*>(frame.data()), wide.size(), wide.begin());
      add(widens ? std::as_bytes(std::span(wide)) : frame);
    }
  }
  std::ranges::fill(references_, 0);
}

}  // namespace canter
