#include "canter/replay/episode_index.hpp"

namespace canter {

void EpisodeIndex::add(int slot, int previous) {
  if (slot >= std::ssize(places_)) places_.resize(slot + 1);
  if (contains(slot)) drop_oldest(places_[slot].episode);
  const int number = previous >= 0 ? places_[previous].episode : open_episode();
  Episode& episode = episodes_[number];
  places_[slot] = {.episode = number, .step = episode.erased + std::ssize(episode.slots)};
  episode.slots.push_back(slot);
}

std::span<const int> EpisodeIndex::whole(int slot) const {
  const Episode& episode = episodes_[places_[slot].episode];
  return std::span(episode.slots).subspan(episode.overwritten);
}

std::span<const int> EpisodeIndex::from(int slot) const {
  const Episode& episode = episodes_[places_[slot].episode];
  return std::span(episode.slots).subspan(places_[slot].step - episode.erased);
}

int EpisodeIndex::open_episode() {
  if (unused_.empty()) {
    episodes_.emplace_back();
    return static_cast<int>(episodes_.size()) - 1;
  }
  const int number = unused_.back();
  unused_.pop_back();
  return number;
}

void EpisodeIndex::drop_oldest(int number) {
  auto& [slots, erased, overwritten] = episodes_[number];
  if (2 * ++overwritten < std::ssize(slots)) return;  // so that erasing costs O(1) for each
  slots.erase(slots.begin(), slots.begin() + overwritten);
  erased += overwritten;
  overwritten = 0;
  if (slots.empty()) unused_.push_back(number);
}

}  // namespace canter
