#include "canter/replay/rollout.hpp"

namespace canter {

void Rollout::reserve(Index entries) {
  samples.reserve(entries);
  for (auto* list : {&next_, &moved_, &ready_, &kept_, &order_}) list->reserve(entries);
  rewards_.reserve(entries);
}

void Rollout::cut(bool whole_episodes) {
  moved_.assign(size(), dropped);
  for (const int slot : kept_) moved_[slot] = 0;
  for (int slot = size() - 1; whole_episodes && slot >= 0; --slot) {
    if (next_[slot] >= 0 && moved_[next_[slot]] != dropped) moved_[slot] = 0;
  }
  kept_.clear();
  ready_.clear();
  for (int slot = 0; slot < size(); ++slot) {
    if (moved_[slot] != dropped) {
      moved_[slot] = static_cast<int>(kept_.size());
      kept_.push_back(slot);
    } else if (next_[slot] != link::none) {
      ready_.push_back(slot);
    }
  }
}

void Rollout::order_sequences(int longest) {
  constexpr std::uint8_t waiting = 2;
  const auto starts = samples.starts.values<std::uint8_t>();
  std::ranges::fill(starts, 0);
  for (const int slot : ready_) starts[slot] = waiting;
  order_.clear();
  for (const int first : ready_) {
    for (int slot = first, length = 0; slot >= 0 && starts[slot] == waiting; slot = next_[slot]) {
      starts[slot] = length++ % longest == 0 ? 1 : 0;
      order_.push_back(slot);
    }
  }
  std::swap(ready_, order_);
}

void Rollout::shuffle(Rng& rng) {
  if (samples.starts.width() == 0) return rng.shuffle(ready_);
  const auto starts = samples.starts.values<std::uint8_t>();
  firsts_.clear();
  firsts_.reserve(ready_.size());
  for (std::size_t i = 0; i < ready_.size(); ++i) {
    if (starts[ready_[i]] != 0) firsts_.push_back(i);
  }
  rng.shuffle(firsts_);
  order_.clear();
  for (std::size_t i : firsts_) {
    do {
      order_.push_back(ready_[i++]);
    } while (i < ready_.size() && starts[ready_[i]] == 0);
  }
  std::swap(ready_, order_);
}

void Rollout::scale_rewards(double factor) {
  for (double& reward : rewards_) reward *= factor;
}

void Rollout::estimate(float gamma, float lambda, const RewardFilter& filter) {
  VectorView scaled = samples.returns.vector();
  std::ranges::transform(rewards_, scaled.begin(), filter);
  generalized_advantages(scaled, samples.values.vector(), next_, gamma, lambda,
                         samples.advantages.vector(), ratios_);
  samples.returns.vector() = samples.advantages.vector() + samples.values.vector();
}

void Rollout::carry_over() {
  samples.gather(samples, kept_);
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    const int next = next_[kept_[i]];
    next_[i] = next < 0 ? next : moved_[next];
    rewards_[i] = rewards_[kept_[i]];
    if (is_off_policy()) ratios_[i] = ratios_[kept_[i]];
  }
  next_.resize(kept_.size());
  rewards_.resize(kept_.size());
  if (is_off_policy()) ratios_.resize(kept_.size());
  kept_.clear();
  ready_.clear();
}

void Rollout::persist(const Archive& archive) {
  samples.persist(archive);
  next_.resize(size());
  rewards_.resize(size());
  archive("next", next_);
  archive("rewards", rewards_);
  if (archive.is_loading()) ratios_.assign(archive.has("ratios") ? size() : 0, 1);
  if (is_off_policy()) archive("ratios", ratios_);
  archive.resizable("ready", ready_);  // these two matter in the middle of an update
  archive.resizable("kept", kept_);
  if (!archive.is_loading()) return;
  const auto is_slot = [&](int slot) { return slot >= 0 && slot < size(); };
  archive.check(std::ranges::all_of(next_, [&](int next) { return next < size(); }) &&
                    std::ranges::all_of(ready_, is_slot) && std::ranges::all_of(kept_, is_slot) &&
                    std::ranges::adjacent_find(kept_, std::greater_equal()) == kept_.end(),
                "next");
  moved_.assign(size(), dropped);
  for (int place = 0; const int slot : kept_) moved_[slot] = place++;
}

}  // namespace canter
