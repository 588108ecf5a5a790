#include "canter/math/sum_tree.hpp"

namespace canter {

void SumTree::grow(Index leaves) {
  levels_.resize(1);
  levels_[0].resize(fan * ceil_div(leaves, fan));
  for (Index nodes = 0; nodes != 1;) {
    nodes = std::ssize(levels_.back()) / fan;
    levels_.emplace_back(fan * ceil_div(nodes, fan));
    for (Index node = 0; node < nodes; ++node) sum(levels_.size() - 1, node);
  }
}

}  // namespace canter
