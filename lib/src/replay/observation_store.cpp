#include "canter/replay/observation_store.hpp"

#include <cstring>

#include "canter/core/image_layout.hpp"

namespace canter {

ObservationStore::ObservationStore(const Space& space, Index mask_width)
    : all_legal_(mask_width, std::byte{1}), converted_(space, 1, 0) {
  const auto add_part = [&](int field, Index bytes, Index frames, bool is_colour) {
    parts_.push_back({.field = field,
                      .first = key_size_,
                      .frames = frames,
                      .is_colour = is_colour,
                      .pool = FramePool(bytes / frames)});
    key_size_ += frames;
  };
  for (int field = 0; const auto& [path, array] : space.fields()) {
    const Shape& shape = array.shape();
    const auto image = array.is_stack() ? ImageLayout::of_stack(shape) : ImageLayout::of(shape);
    const bool may_stack = image && !array.is_discrete() &&
                           (shape.size() == 4 || image->channels_first) &&
                           array.size() / shape[0] >= 64;
    add_part(field++, array.size() * size_of(array.dtype()), may_stack ? shape[0] : 1,
             may_stack && !array.is_stack() && shape.size() == 3 && shape[0] == 3);
    if (array.is_discrete()) parts_.back().choices = array;
  }
  if (mask_width > 0) add_part(mask, mask_width, 1, false);
}

Index ObservationStore::least_bytes() const {
  Index bytes = 0;
  for (const Part& part : parts_)
    bytes += (part.is_colour ? 3 : 1) * (part.pool.frame_bytes() + Index{sizeof(int)});
  return bytes;
}

Index ObservationStore::bytes() const {
  Index bytes = 0;
  for (const Part& part : parts_)
    bytes += part.pool.size() * (part.pool.frame_bytes() + Index{sizeof(int)});
  return bytes;
}

void ObservationStore::add(Observation observation, ConstKey before, Key key) {
  for (Part& part : parts_) {
    const Tensor& array = part.array(observation.table());
    auto row = array.width() > 0 ? array.row_bytes(observation.row())
                                 : std::span<const std::byte>(all_legal_);
    if (Tensor& own = part.array(converted_);
        own.dtype() != array.dtype() && own.copy_row(0, array, observation.row()))
      row = own.bytes();
    const Index size = part.pool.frame_bytes();
    for (Index i = 0, at = part.first; i < part.frames; ++i, ++at) {
      const auto frame = row.subspan(i * size, size);
      const auto equals = [&](int other) {
        return std::memcmp(part.pool[other].data(), frame.data(), size) == 0;
      };
      if (!before.empty() && i + 1 < part.frames && equals(before[at + 1])) {
        key[at] = part.pool.share(before[at + 1]);
      } else if (i > 0 && equals(key[at - 1])) {  // the padding of an episode's first stack
        key[at] = part.pool.share(key[at - 1]);
      } else {
        key[at] = part.pool.add(frame);
      }
    }
  }
}

void ObservationStore::persist(const Archive& archive) {
  for (Index i = 0; Part& part : parts_)
    part.pool.persist(archive[i++], part.array(converted_).dtype() == DType::float64);
}

bool ObservationStore::adopt(ConstKey key) {
  for (const Part& part : parts_) {
    const auto exists = [&](int frame) { return frame >= 0 && frame < part.pool.size(); };
    if (!std::ranges::all_of(key.subspan(part.first, part.frames), exists)) return false;
    if (!part.choices) continue;
    const auto* values = reinterpret_cast<const int*>(part.pool[key[part.first]].data());
    if (Observations::first_outside(*part.choices, {values, values + part.choices->size()}))
      return false;
  }
  share(key);
  return true;
}

void ObservationStore::collect() {
  for (Part& part : parts_) part.pool.collect();
}

void ObservationStore::read(ConstKey key, ObservationWriter out) const {
  for (const Part& part : parts_) {
    std::byte* to = part.array(out.table()).row_bytes(out.row()).data();
    for (const int frame : key.subspan(part.first, part.frames))
      to = std::ranges::copy(part.pool[frame], to).out;
  }
}

}  // namespace canter
