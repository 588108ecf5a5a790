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
  void add(int slot, int previous);

  bool contains(int slot) const { return slot < std::ssize(places_) && places_[slot].episode >= 0; }

  /// All that is still stored of a slot's episode, in order.
  std::span<const int> whole(int slot) const;
  /// The part of that from the slot on.
  std::span<const int> from(int slot) const;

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

  int open_episode();

  void drop_oldest(int number);

  std::vector<Episode> episodes_;
  std::vector<int> unused_;
  std::vector<Place> places_;  // by slot
};

}  // namespace canter
