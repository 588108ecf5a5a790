#pragma once

#include <bit>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "canter/core/tensor.hpp"

namespace canter::native {

/// Numbers the frames of a batch of stacks, alike ones alike. One step's stack differs from the
/// next one's by a single frame, so most of a minibatch's frames are repeats, and most of those
/// that an acting pass is given were given to the pass before.
class DistinctFrames {
 public:
  /// A frame that the pass before had too, and its numbers in both.
  struct Recalled {
    int number;
    int earlier;
  };

  /// With `recalls`, it looks among those that `remember` has kept.
  void assign(const TensorView& stacks, Index frames, bool recalls = false) {
    const Index total = stacks.rows * frames;
    bytes_ = stacks.width / frames * size_of(stacks.dtype);
    seen_.reset(total);
    numbers_.resize(total);
    fresh_.clear();
    fresh_.reserve(total);
    recalled_.clear();
    recalled_.reserve(total);
    for (Index i = 0; i < total; ++i) {
      const std::string_view pixels(static_cast<const char*>(stacks.data) + i * bytes_, bytes_);
      const std::size_t hash = std::hash<std::string_view>()(pixels);
      Entry& entry = seen_.find(pixels, hash);
      if (entry.pixels.empty()) {
        entry = {.pixels = pixels, .hash = hash, .number = static_cast<int>(fresh_.size())};
        if (const Entry* known = recalls ? &earlier_.find(pixels, hash) : nullptr;
            known != nullptr && !known->pixels.empty()) {
          entry.number = ~static_cast<int>(recalled_.size());  // until the fresh ones are counted
          recalled_.push_back({.number = entry.number, .earlier = known->number});
        } else {
          fresh_.push_back(static_cast<int>(i));
        }
      }
      numbers_[i] = entry.number;
    }
    for (int& number : numbers_) settle(number);
    for (Recalled& frame : recalled_) settle(frame.number);
  }

  /// Copies the distinct frames, for the next `assign`.
  void remember() {
    std::swap(seen_, earlier_);
    copies_.reserve(numbers_.size() * bytes_);
    copies_.clear();
    for (Entry& entry : earlier_.entries) {
      if (entry.pixels.empty()) continue;
      settle(entry.number);
      copies_ += entry.pixels;
      entry.pixels = std::string_view(copies_).substr(copies_.size() - bytes_);
    }
    seen_.entries.reserve(earlier_.entries.size());
  }

  /// Each frame's. Those of the fresh ones come first.
  std::span<const int> numbers() const { return numbers_; }
  /// Where each of those first stands among the frames.
  std::span<const int> fresh() const { return fresh_; }
  std::span<const Recalled> recalled() const { return recalled_; }

 private:
  struct Entry {
    std::string_view pixels{};  // empty in a free place
    std::size_t hash = 0;
    int number = 0;
  };

  /// Open addressing, since a standard map allocates for each entry.
  struct Table {
    std::vector<Entry> entries;

    void reset(Index most) { entries.assign(std::bit_ceil(2 * std::size_t(most) + 1), {}); }
    Entry& find(std::string_view pixels, std::size_t hash) {
      for (std::size_t at = hash;; ++at) {
        Entry& entry = entries[at & (entries.size() - 1)];
        if (entry.pixels.empty() || (entry.hash == hash && entry.pixels == pixels)) return entry;
      }
    }
  };

  void settle(int& number) const {
    if (number < 0) number = static_cast<int>(fresh_.size()) + ~number;
  }

  Table seen_;
  Table earlier_;
  std::string copies_;
  std::size_t bytes_ = 0;  // of a frame
  std::vector<int> numbers_;
  std::vector<int> fresh_;
  std::vector<Recalled> recalled_;
};

}  // namespace canter::native
