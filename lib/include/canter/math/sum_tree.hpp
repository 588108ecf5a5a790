#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "canter/core/array.hpp"

namespace canter {

/// Weights that can be drawn from in proportion. A node has eight children, which fill one cache
/// line, and is always summed afresh from them, so no rounding builds up.
class SumTree {
 public:
  double total() const { return levels_.back()[0]; }
  double operator[](Index leaf) const { return levels_[0][leaf]; }
  /// Every weight that has been set, and perhaps some zeros after them.
  std::span<const double> leaves() const { return levels_[0]; }

  void set(Index leaf, double weight) {
    if (leaf >= std::ssize(levels_[0])) grow(2 * leaf);
    levels_[0][leaf] = weight;
    for (std::size_t level = 1; level < levels_.size(); ++level) sum(level, leaf /= fan);
  }

  /// The leaf in whose share `mass` falls, of [0, total()). It is never one with no weight.
  Index find(double mass) const {
    Index node = 0;
    for (std::size_t level = levels_.size() - 1; level-- > 0;) {
      const double* children = &levels_[level][node * fan];
      Index chosen = 0;
      double before = 0;
      double sum = 0;
      for (Index child = 0; child < fan; sum += children[child++]) {
        const bool reached = sum <= mass && children[child] > 0;
        chosen = reached ? child : chosen;
        before = reached ? sum : before;
      }
      mass -= before;
      node = node * fan + chosen;
    }
    return node;
  }

 private:
  static constexpr Index fan = 8;

  void sum(std::size_t level, Index node) {
    const double* children = &levels_[level - 1][node * fan];
    levels_[level][node] = std::accumulate(children, children + fan, 0.0);
  }

  void grow(Index leaves);

  std::vector<Buffer<double>> levels_{Buffer<double>(fan),
                                      Buffer<double>(fan)};  // from the leaves up
};

}  // namespace canter
