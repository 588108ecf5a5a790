#include "canter/learn/microbatches.hpp"

namespace canter {

Microbatches::Microbatches(const NeuralPolicy& policy, ThreadPool& pool) : pool_(&pool) {
  for (int group = 0; group < policy.n_groups(); ++group)
    costs_.push_back(cost_of(policy.networks(group)));
}

void Microbatches::clear() {
  parts_.clear();

  cost_ = 0;
  concurrent_ = true;
}

Microbatches::Cost Microbatches::cost_of(const GroupNetworks& group) {
  const double row = std::max(1.0, group.multiply_adds());
  const Index whole = group.networks[0]->may_cut_batches()
                          ? std::max<Index>(256, static_cast<Index>(most_cost / row))
                          : INT_MAX;
  const Index wanted = group.piece_rows();
  // Each thread reads all the weights. Convolutions repay that with few rows.
  const NetworkSpec& spec = group.networks[0]->spec();
  const Index few = !spec.conv.empty() && spec.frames() == 0 ? 4 : 32;
  return {.of_row = row,
          .least_rows = std::clamp<Index>(static_cast<Index>(least_cost / row), few, 128),
          .most_rows = wanted > 0 ? wanted : whole,
          .is_concurrent = wanted > 0};
}

}  // namespace canter
