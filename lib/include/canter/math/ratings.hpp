#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "canter/core/array.hpp"

namespace canter {

/// A team's points for a game: 1 if its agents' mean return is the highest, and half of that if it
/// shares the lead.
inline double points_of(int team, std::span<const int> teams, std::span<const double> returns) {
  std::vector<double> means(*std::max_element(teams.begin(), teams.end()) + 1);
  std::vector<int> sizes(means.size());
  for (std::size_t agent = 0; agent < teams.size(); ++agent) {
    means[teams[agent]] += returns[agent];
    ++sizes[teams[agent]];
  }
  for (std::size_t i = 0; i < means.size(); ++i) means[i] /= sizes[i];
  if (means[team] < *std::max_element(means.begin(), means.end())) return 0;
  return std::count(means.begin(), means.end(), means[team]) > 1 ? 0.5 : 1;
}

/// Wilson's (1927) 95% interval for a rate:  (p + z^2/2n +- z sqrt(p (1 - p)/n + z^2/4n^2)) / (1 +
/// z^2/n).
inline std::pair<double, double> wilson_interval(double successes, double trials) {
  constexpr double z = 1.959964;
  const double centre = (successes + z * z / 2) / (trials + z * z);
  const double reach =
      z * std::sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z);
  return {std::max(0.0, centre - reach), std::min(1.0, centre + reach)};
}

/// Elo ratings with a mean of 0, from `points[i][j]`: i's wins against j, and half their draws. It
/// is the Bradley-Terry model, fitted by Hunter's (2004) iteration
///   s_i = sum_j points_ij / sum_j (games_ij / (s_i + s_j)),   Elo = 400 log10 s.
/// Each pair is given one more draw, so that a player who never loses has a finite rating.
inline std::vector<double> elo_ratings(const std::vector<std::vector<double>>& points) {
  const std::size_t n = points.size();
  std::vector<double> strengths(n, 1);
  for (double change = n > 1 ? 1 : 0; change > 1e-9;) {
    change = 0;
    for (std::size_t i = 0; i < n; ++i) {
      double won = 0;
      double expected = 0;
      for (std::size_t j = 0; j < n; ++j) {
        if (j == i) continue;
        won += points[i][j] + 0.5;
        expected += (points[i][j] + points[j][i] + 1) / (strengths[i] + strengths[j]);
      }
      change = std::max(change, std::abs(won / expected / strengths[i] - 1));
      strengths[i] = won / expected;
    }
  }
  double mean = 0;
  for (double& strength : strengths)
    mean += (strength = 400 * std::log10(strength)) / static_cast<double>(n);
  for (double& rating : strengths) rating -= mean;
  return strengths;
}

}  // namespace canter
