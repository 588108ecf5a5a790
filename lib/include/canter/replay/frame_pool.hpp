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
  int add(std::span<const std::byte> bytes) {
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

  int share(int frame) {
    ++references_[frame];
    return frame;
  }

  void release(int frame) {
    if (--references_[frame] == 0) free_.push_back(frame);
  }

  /// After loading, `share` each frame that is referred to, and then call `collect`. A file's
  /// chunks may be of any size and, if these are frames of float64, they may be of float32.
  void persist(const Archive& archive, bool is_float64 = false) {
    if (archive.is_loading()) return load(archive, is_float64);
    for (Index i = 0; i < std::ssize(chunks_); ++i) {
      Tensor used = chunks_[i];
      used.resize(std::min(used.rows(), size() - (i << shift_)));
      archive(std::to_string(i), used);
    }
  }

  void collect() {
    free_.clear();
    for (int frame = 0; frame < size(); ++frame) {
      if (references_[frame] == 0) free_.push_back(frame);
    }
  }

 private:
  static constexpr Index chunk_bytes = 1 << 18;

  void load(const Archive& archive, bool is_float64) {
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

  int mask() const { return (1 << shift_) - 1; }
  Tensor new_chunk() const { return {DType::uint8, {Index{1} << shift_, frame_bytes_}}; }

  Index frame_bytes_;
  int shift_;  // a chunk has 2 to this power of frames
  std::vector<Tensor> chunks_;
  std::vector<int> references_;
  std::vector<int> free_;
};

}  // namespace canter
