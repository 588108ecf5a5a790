#include "canter/replay/replay_buffer.hpp"

namespace canter {

void UniformReplay::add(const Added& transition) {
  size_ = std::max(size_, transition.slot + 1);
  if (transition.is_demonstration) demonstrations_ = size_;
  if (promoted_.total() > 0) promoted_.set(transition.slot, 0);
}

void UniformReplay::sample(const Draw& draw) {
  const int imitated = demonstrations_ + static_cast<int>(promoted_.total());
  const bool mixes = demo_share_ && imitated > 0 && size_ > demonstrations_;
  const auto count = static_cast<float>(draw.slots.size());
  const Index shown =
      mixes && *demo_share_ > 0 ? std::max(1L, std::lround(*demo_share_ * count)) : 0;
  const int first_other = mixes ? demonstrations_ : 0;
  for (int& slot : draw.slots.first(shown)) {
    slot = draw.rng.below(imitated);
    if (slot >= demonstrations_) slot = static_cast<int>(promoted_.find(slot - demonstrations_));
  }
  for (int& slot : draw.slots.subspan(shown))
    slot = first_other + draw.rng.below(size_ - first_other);
}

void PrioritizedReplay::add(const Added& transition) {
  size_ = std::max(size_, transition.slot + 1);
  is_demonstration_.resize(size_);
  is_demonstration_[transition.slot] = transition.is_demonstration;
  tree_.set(transition.slot, highest_);
}

void PrioritizedReplay::sample(const Draw& draw) {
  const double share = tree_.total() / static_cast<double>(draw.slots.size());
  double least = HUGE_VAL;
  for (double i = 0; int& slot : draw.slots) {
    slot = static_cast<int>(tree_.find(share * (i++ + draw.rng.uniform(0, 1))));
    least = std::min(least, tree_[slot]);
  }
  const float beta = options_.beta(draw.steps);
  for (std::size_t i = 0; i < draw.slots.size(); ++i) {
    draw.weights[i] = std::pow(static_cast<float>(least / tree_[draw.slots[i]]), beta);
  }
}

void PrioritizedReplay::update_priorities(std::span<const int> slots,
                                          std::span<const float> errors) {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const double floor = is_demonstration_[slots[i]] ? options_.demo_epsilon : options_.epsilon;
    const double priority = std::pow(std::abs(errors[i]) + floor, options_.alpha);
    tree_.set(slots[i], priority);
    highest_ = std::max(highest_, priority);
  }
}

void PrioritizedReplay::persist(const Archive& archive) {
  std::vector<double> priorities(tree_.leaves().begin(), tree_.leaves().begin() + size_);
  archive("priorities", priorities);
  archive("highest", highest_);
  const auto is_usable = [](double priority) { return priority > 0 && priority < 1e100; };
  archive.check(is_usable(highest_) && std::ranges::all_of(priorities, is_usable), "priorities");
  for (int slot = 0; archive.is_loading() && slot < size_; ++slot)
    tree_.set(slot, priorities[slot]);
}

}  // namespace canter
