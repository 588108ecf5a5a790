#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace canter {

/// Lists the slots of each episode in a ring of transitions, so that a later step of one is found
/// at once, however long it is.
class EpisodeIndex {
 public:
  /// `previous` is the slot before it in its episode, or negative. If `slot` was in use, it held
  /// the oldest of some episode.
  void add(int slot, int previous) {
    if (slot >= std::ssize(places_)) places_.resize(slot + 1);
    if (contains(slot)) drop_oldest(places_[slot].episode);
    const int number = previous >= 0 ? places_[previous].episode : open_episode();
    Episode& episode = episodes_[number];
    places_[slot] = {.episode = number, .step = episode.erased + std::ssize(episode.slots)};
    episode.slots.push_back(slot);
  }

  bool contains(int slot) const { return slot < std::ssize(places_) && places_[slot].episode >= 0; }

  /// All that is still stored of a slot's episode, in order.
  std::span<const int> whole(int slot) const {
    const Episode& episode = episodes_[places_[slot].episode];
    return std::span(episode.slots).subspan(episode.overwritten);
  }
  /// The part of that from the slot on.
  std::span<const int> from(int slot) const {
    const Episode& episode = episodes_[places_[slot].episode];
    return std::span(episode.slots).subspan(places_[slot].step - episode.erased);
  }

 private:
  struct Episode {
    std::vector<int> slots;
    std::int64_t erased = 0;       // steps, from before those
    std::int64_t overwritten = 0;  // of those, the first so many
  };
  struct Place {
    int episode = -1;
    std::int64_t step = 0;
  };

  int open_episode() {
    if (unused_.empty()) {
      episodes_.emplace_back();
      return static_cast<int>(episodes_.size()) - 1;
    }
    const int number = unused_.back();
    unused_.pop_back();
    return number;
  }

  void drop_oldest(int number) {
    auto& [slots, erased, overwritten] = episodes_[number];
    if (2 * ++overwritten < std::ssize(slots)) return;  // so that erasing costs O(1) for each
    slots.erase(slots.begin(), slots.begin() + overwritten);
    erased += overwritten;
    overwritten = 0;
    if (slots.empty()) unused_.push_back(number);
  }

  std::vector<Episode> episodes_;
  std::vector<int> unused_;
  std::vector<Place> places_;  // by slot
};

}  // namespace canter
