#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>

#include "canter/core/interval.hpp"
#include "canter/env/vec_env.hpp"
#include "canter/learn/learner.hpp"

namespace canter {

/// A call of `train`, as its callbacks see it.
class Run {
 public:
  Run(Learner& of_learner, VecEnv& on_envs, std::int64_t until);

  Learner& learner;
  VecEnv& envs;
  const std::int64_t first_step;  ///< the count of steps when this call began
  const std::int64_t last_step;   ///< the count at which it will end

  /// Environment steps, earlier calls included.
  std::int64_t steps() const { return learner.steps(); }
  /// Since this call began.
  double seconds() const { return std::chrono::duration<double>(Clock::now() - began_).count(); }

  /// Ends the call after this step. The run can be saved, or carried on, exactly.
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

  /// Puts a number of your own in `report()`, and so in every log, for the rest of this call.
  void log(std::string_view name, double value);
  /// The latest of each.
  const NamedNumbers& logged() const { return logged_; }
  std::int64_t times_logged() const { return times_logged_; }

  /// The counts, the speed, the latest episodes' means, what was logged, and the last update's
  /// metrics.
  NamedNumbers report() const;

 private:
  using Clock = std::chrono::steady_clock;

  /// Those of episodes are taken before any has ended.
  bool is_taken(std::string_view name) const;

  Clock::time_point began_ = Clock::now();
  std::int64_t first_update_;
  bool stopped_ = false;
  NamedNumbers logged_;
  std::int64_t times_logged_ = 0;
};

/// Watches a run. After each step come `on_episode` for each episode that ended, `on_update` if the
/// learner updated, and `on_step`. `on_end` is not called if the run throws.
class Callback {
 public:
  virtual ~Callback() = default;

  /// Where several processes train together, one that only keeps a record runs on rank 0 alone.
  virtual bool is_for_every_rank() const { return true; }

  virtual void on_start(Run& /*run*/) {}
  virtual void on_episode(Run& /*run*/, const Episode& /*episode*/) {}
  virtual void on_update(Run& /*run*/) {}
  /// After `on_update`, for each stretch of updates that come before the first step.
  virtual void on_pretraining(Run& /*run*/) {}
  virtual void on_step(Run& /*run*/) {}
  virtual void on_end(Run& /*run*/) {}
};

/// Calls a function each time the count of steps passes a multiple of `interval`.
class Every final : public Callback {
 public:
  Every(std::int64_t interval, std::function<void(Run&)> action)
      : timer_(interval), action_(std::move(action)) {}

  void on_start(Run& run) override { timer_.start(run.steps()); }
  void on_step(Run& run) override;

 private:
  Interval timer_;
  std::function<void(Run&)> action_;
};

}  // namespace canter
