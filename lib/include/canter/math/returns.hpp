#pragma once

#include <span>

#include "canter/core/array.hpp"
#include "canter/core/communicator.hpp"

namespace canter {

/// The links of `next` that lead to no later entry.
namespace link {
inline constexpr int terminal = -1;  ///< the episode terminated, so nothing more is earned
inline constexpr int none = -2;  ///< the entry is only bootstrapped from: a truncation, or the cut
}  // namespace link

/// Generalised advantage estimation (Schulman et al. 2016, eq. 16), backwards in time:
///   delta_t = r_t + gamma * V(next_t) - V(s_t),   A_t = delta_t + gamma * lambda * A_next.
/// `next[t]` is the later entry of the same agent, so trajectories may interleave in any way.
/// V(next_t) is 0 after a termination and the final observation's value after a truncation.
/// Either one cuts the recursion. Lambda 1 gives n-step returns, or Monte Carlo ones for whole
/// episodes.
///
/// If a policy mu other than pi acted, `ratios` has each pi / mu. A_t is then weighted by
/// min(1, pi / mu), which is V-trace (Espeholt et al. 2018, eq. 1) with both its bounds at 1.
inline void generalized_advantages(VectorIn rewards, VectorIn values, std::span<const int> next,
                                   float gamma, float lambda, Eigen::Ref<Vector> advantages,
                                   std::span<const float> ratios = {}) {
  for (Index t = std::ssize(next) - 1; t >= 0; --t) {
    const int after = next[t];
    const float future = after < 0 ? 0 : values[after] + lambda * advantages[after];
    advantages[t] = after == link::none ? 0 : rewards[t] + gamma * future - values[t];
    if (!ratios.empty()) advantages[t] *= std::min(1.0F, ratios[t]);
  }
}

/// Shifts and scales the chosen entries to mean 0 and standard deviation 1. A lone entry has no
/// spread, and is left as it is.
inline void standardize(Eigen::Ref<Vector> values, std::span<const int> chosen,
                        Communicator* ranks = nullptr) {
  const double n = sum_over(ranks, static_cast<double>(chosen.size()));
  if (n < 2) return;
  double mean = 0;
  for (const int i : chosen) mean += values[i];
  mean = sum_over(ranks, mean) / n;
  double squares = 0;
  for (const int i : chosen) squares += (values[i] - mean) * (values[i] - mean);
  const double scale = 1 / (std::sqrt(sum_over(ranks, squares) / (n - 1)) + 1e-8);
  for (const int i : chosen) values[i] = static_cast<float>((values[i] - mean) * scale);
}

}  // namespace canter
