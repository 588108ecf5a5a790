#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "canter/core/archive.hpp"

namespace canter {

/// Byte strings of one length, each kept for as long as anything refers to it. It grows a chunk at
/// a time, so it takes only the memory that it has needed, and never moves a frame.
class FramePool {
 public:
  explicit FramePool(Index frame_bytes)
      : frame_bytes_(frame_bytes),
        shift_(std::bit_width(static_cast<std::size_t>(chunk_bytes / frame_bytes / 2))) {}

  Index frame_bytes() const { return frame_bytes_; }
  /// The frames that there is room for.
  Index size() const { return std::ssize(references_); }

  std::span<const std::byte> operator[](int frame) const {
    return chunks_[frame >> shift_].row_bytes(frame & mask());
  }

  /// Stores a copy, with one reference.
  int add(std::span<const std::byte> bytes);

  int share(int frame) {
    ++references_[frame];
    return frame;
  }

  void release(int frame) {
    if (--references_[frame] == 0) free_.push_back(frame);
  }

  /// After loading, `share` each frame that is referred to, and then call `collect`. A file's
  /// chunks may be of any size and, if these are frames of float64, they may be of float32.
  void persist(const Archive& archive, bool is_float64 = false);

  void collect();

 private:
  static constexpr Index chunk_bytes = 1 << 18;

  void load(const Archive& archive, bool is_float64);

  int mask() const { return (1 << shift_) - 1; }
  Tensor new_chunk() const { return {DType::uint8, {Index{1} << shift_, frame_bytes_}}; }

  Index frame_bytes_;
  int shift_;  // a chunk has 2 to this power of frames
  std::vector<Tensor> chunks_;
  std::vector<int> references_;
  std::vector<int> free_;
};

}  // namespace canter
