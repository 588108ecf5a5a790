#include "canter/math/kmeans.hpp"

#include <algorithm>
#include <cmath>

namespace canter {
namespace {

/// Doubles, a point a row. It owns a Buffer because Eigen's own allocation depends on compiler
/// flags, which the host's copy of the same templates may not share.
class Points {
 public:
  Points(Index rows, Index width) : width_(width), values_(rows * width) {}
  explicit Points(ConstMatrixView from)
      : width_(from.cols()), values_(from.data(), from.data() + from.size()) {}

  int size() const { return static_cast<int>(std::ssize(values_) / width_); }
  Index width() const { return width_; }
  Eigen::Map<Eigen::VectorXd> operator[](Index i) { return {&values_[i * width_], width_}; }
  Eigen::Map<const Eigen::VectorXd> operator[](Index i) const {
    return {&values_[i * width_], width_};
  }

 private:
  Index width_;
  Buffer<double> values_;
};

void check_points(ConstMatrixView points) {
  if (points.size() == 0 || !points.allFinite())
    fail("clustering needs points, all of them finite");
}

int count_clusters(ConstMatrixView points, std::span<const int> labels) {
  check_points(points);
  if (std::ssize(labels) != points.rows() || std::ranges::min(labels) < 0 ||
      std::ranges::max(labels) >= points.rows()) {
    fail("{} points need a label each, from 0 to {}", points.rows(), points.rows() - 1);
  }
  return std::ranges::max(labels) + 1;
}

/// Moves each centre to its points' mean, and returns the clusters' sizes. An empty one stays.
std::vector<int> recentre(const Points& points, std::span<const int> labels, Points& centres) {
  std::vector<int> sizes(centres.size());
  for (int i = 0; i < points.size(); ++i) {
    const int size = ++sizes[labels[i]];
    if (size == 1) centres[labels[i]] = points[i];
    centres[labels[i]] += (points[i] - centres[labels[i]]) / size;
  }
  return sizes;
}

/// Each centre is the best of a few points, drawn in proportion to their squared distance from the
/// centres so far.
Points seed_centres(const Points& points, int k, Rng& rng) {
  Points centres(k, points.width());
  centres[0] = points[rng.below(points.size())];
  std::vector<double> gaps(points.size(), HUGE_VAL);
  const auto gap_with = [&](int i, const auto& centre) {
    return std::min(gaps[i], (points[i] - centre).squaredNorm());
  };
  for (int c = 1; c < k; ++c) {
    double total = 0;
    for (int i = 0; i < points.size(); ++i) total += gaps[i] = gap_with(i, centres[c - 1]);
    double best = HUGE_VAL;
    for (int trial = 0; trial < 2 + static_cast<int>(std::log(k)); ++trial) {
      int drawn = 0;
      for (double mass = rng.uniform(0, total) - gaps[0]; mass >= 0 && drawn + 1 < points.size();) {
        mass -= gaps[++drawn];
      }
      double left = 0;
      for (int i = 0; i < points.size(); ++i) left += gap_with(i, points[drawn]);
      if (left >= best) continue;
      best = left;
      centres[c] = points[drawn];
    }
  }
  return centres;
}

Clustering lloyd(const Points& points, Points centres) {
  constexpr int max_rounds = 300;
  Clustering result{.labels = std::vector(points.size(), -1)};
  for (int round = 0; round < max_rounds; ++round) {
    bool moved = false;
    result.inertia = 0;
    for (int i = 0; i < points.size(); ++i) {
      std::pair nearest(HUGE_VAL, 0);
      for (int c = 0; c < centres.size(); ++c) {
        nearest = std::min(nearest, {(points[i] - centres[c]).squaredNorm(), c});
      }
      result.inertia += nearest.first;
      moved |= std::exchange(result.labels[i], nearest.second) != nearest.second;
    }
    if (!moved) break;
    recentre(points, result.labels, centres);
  }
  return result;
}

}  // namespace

Clustering kmeans(ConstMatrixView points, int k, Rng& rng, int restarts) {
  check_points(points);
  if (k < 1 || k > points.rows())
    fail("k must be from 1 to the {} points, not {}", points.rows(), k);
  const Points wide(points);
  Clustering best = lloyd(wide, seed_centres(wide, k, rng));
  for (int restart = 1; restart < restarts; ++restart) {
    Clustering next = lloyd(wide, seed_centres(wide, k, rng));
    if (next.inertia < best.inertia) best = std::move(next);
  }
  std::vector renamed(k, -1);
  for (int used = 0; int& label : best.labels) {
    if (renamed[label] < 0) renamed[label] = used++;
    label = renamed[label];
  }
  return best;
}

void move_to_centres(MatrixView points, std::span<const int> labels) {
  const ConstMatrixView given(points.data(), points.rows(), points.cols());
  Points centres(count_clusters(given, labels), points.cols());
  recentre(Points(given), labels, centres);
  for (Index i = 0; i < points.rows(); ++i)
    points.row(i) = centres[labels[i]].cast<float>().transpose();
}

double davies_bouldin(ConstMatrixView points, std::span<const int> labels) {
  Points centres(count_clusters(points, labels), points.cols());
  const Points wide(points);
  const std::vector<int> sizes = recentre(wide, labels, centres);
  std::vector<double> spreads(sizes.size());
  for (int i = 0; i < wide.size(); ++i) {
    spreads[labels[i]] += (wide[i] - centres[labels[i]]).norm() / sizes[labels[i]];
  }
  double sum = 0;
  for (int i = 0; i < centres.size(); ++i) {
    double worst = 0;
    for (int j = 0; j < centres.size(); ++j) {
      const double apart = (centres[i] - centres[j]).norm();
      if (sizes[i] > 0 && sizes[j] > 0 && apart > 0)
        worst = std::max(worst, (spreads[i] + spreads[j]) / apart);
    }
    sum += worst;
  }
  return sum / static_cast<double>(std::ssize(sizes) - std::ranges::count(sizes, 0));
}

}  // namespace canter
