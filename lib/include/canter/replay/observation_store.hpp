#pragma once

#include <vector>

#include "canter/env/observation.hpp"
#include "canter/replay/frame_pool.hpp"

namespace canter {

/// Raw observations of one space, with their masks. Each is known by a key: a frame's number for
/// each of its arrays, or several for an image that may be a stack along its first axis. A frame
/// that the observation before has too is stored once. That is found by comparing them, so it holds
/// whoever made the stack.
class ObservationStore {
 public:
  using Key = std::span<int>;
  using ConstKey = std::span<const int>;

  ObservationStore(const Space& space, Index mask_width);

  Index key_size() const { return key_size_; }
  /// What one more observation takes at least, and what all have taken.
  Index least_bytes() const;
  Index bytes() const;

  /// Fills `key`. `before` is the same agent's last, or empty.
  void add(Observation observation, ConstKey before, Key key);

  void read(ConstKey key, ObservationWriter out) const;

  void share(ConstKey key) { for_each_frame(key, &FramePool::share); }
  void release(ConstKey key) { for_each_frame(key, &FramePool::release); }

  /// After loading, `adopt` each key that is held, and then call `collect`.
  void persist(const Archive& archive);
  [[nodiscard]] bool adopt(ConstKey key);
  void collect();

 private:
  static constexpr int mask = -1;

  struct Part {
    int field;  // or `mask`
    Index first;
    Index frames;
    bool is_colour;  // its three frames are more likely colours than a stack
    FramePool pool;
    std::optional<Space> choices{};  // a discrete field's

    template <class Table>
    auto array(Table& table) const -> decltype((table.masks)) {
      return field == mask ? table.masks : table.arrays[field];
    }
  };

  template <class Method>
  void for_each_frame(ConstKey key, Method method) {
    for (Part& part : parts_) {
      for (const int frame : key.subspan(part.first, part.frames)) (part.pool.*method)(frame);
    }
  }

  std::vector<Part> parts_;
  Index key_size_ = 0;
  std::vector<std::byte> all_legal_;
  Observations converted_;  // one row, for an observation that comes in another precision
};

}  // namespace canter
