#pragma once

#include <span>
#include <vector>

#include "canter/core/array.hpp"
#include "canter/core/random.hpp"

namespace canter {

struct Clustering {
  /// Each point's cluster, numbered in order of first appearance. There are fewer than k only if
  /// there are fewer than k distinct points.
  std::vector<int> labels;
  double inertia = 0;  ///< the sum of squared distances to the centres
};

/// The best of `restarts` runs of Lloyd's algorithm, each seeded by greedy k-means++ (Arthur and
/// Vassilvitskii 2007). A point is a row.
Clustering kmeans(ConstMatrixView points, int k, Rng& rng, int restarts = 10);

/// Replaces each point by the mean of those with its label. Labels count from 0.
void move_to_centres(MatrixView points, std::span<const int> labels);

/// The Davies-Bouldin index (1979), which is lower for tighter and better separated clusters:
///   the mean over i of  max over j of  (s_i + s_j) / |c_i - c_j|,
/// where s is a cluster's mean distance to its centre c. Coincident centres are left out.
double davies_bouldin(ConstMatrixView points, std::span<const int> labels);

}  // namespace canter
