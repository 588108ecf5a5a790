#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/core/statistics.hpp"
#include "canter/env/policy.hpp"
#include "canter/env/vec_env.hpp"

namespace canter {

// clang-format off
#define CANTER_PLAY_OPTIONS(option, is_greedy)                                                     \
  option(int, episodes, 20, at_least(1), "Episodes to play.")                                      \
  option(bool, deterministic, is_greedy, any_value, "Takes the likeliest action, not a sample.")   \
  option(int, patience, 30'000, at_least(1), "Fails after this many steps in which none ends.")    \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the episodes, which are never training's.")
#define CANTER_EVALUATE_OPTIONS(option) CANTER_PLAY_OPTIONS(option, true)
// clang-format on

struct EvaluateOptions {
  CANTER_LAZY_OPTIONS(CANTER_EVALUATE_OPTIONS)
};

struct Evaluation {
  double mean = 0;  ///< of the return, summed over agents
  double std = 0;
  double mean_length = 0;
  std::vector<double> per_agent{};  ///< each agent's mean return
  std::vector<Episode> episodes{};

  static Evaluation of(std::vector<Episode> episodes);
};

/// Keeps an evaluation out of its environments' counts, and leaves them to start afresh.
class BorrowedEnvs {
 public:
  explicit BorrowedEnvs(VecEnv& envs);
  BorrowedEnvs(const BorrowedEnvs&) = delete;
  BorrowedEnvs& operator=(const BorrowedEnvs&) = delete;
  ~BorrowedEnvs();

 private:
  VecEnv* envs_;
  EpisodeLog log_;
};

/// Watches an evaluation. Environments that have played their share go on, but no longer count.
class Spectator {
 public:
  virtual ~Spectator() = default;
  virtual void on_act(const Batch& /*batch*/, const Actions& /*actions*/) {}
  virtual void on_step(const Batch& /*batch*/) {}
  virtual void on_episode(const Episode& /*episode*/, bool /*counts*/) {}
};

/// Resets `envs` and plays the policy in them, which changes nothing in the policy. If they are
/// training's own, its episodes restart. Each environment plays a fixed share of the episodes, or
/// short ones would be over-represented. `heartbeat` is called at each step, and may throw to stop.
Evaluation evaluate(Policy& policy, VecEnv& envs, const EvaluateOptions& options = {},
                    const std::function<void()>& heartbeat = {}, Spectator* spectator = nullptr);

}  // namespace canter
