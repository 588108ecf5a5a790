#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "canter/core/options.hpp"
#include "canter/learn/learner.hpp"

namespace canter {

// clang-format off
#define CANTER_BACKGROUND_OPTIONS(option)                                                          \
  option(std::optional<int>, max_lag, std::nullopt, between(2, 1e6),                               \
         "The most passes, or calls of `act`, that the learner may be behind. By default 1,024, "  \
         "or as many as fit in 256 MB.")
// clang-format on

struct BackgroundOptions {
  CANTER_LAZY_OPTIONS(CANTER_BACKGROUND_OPTIONS)
};

/// Steps a built-in learner on a thread of its own, for a loop that cannot wait for an update:
///
///     Background background(ppo);
///     background.observe(envs.step(background.act(envs.batch())));
///
/// A copy of the policy acts, and each step goes to the learner through a ring. Neither call waits,
/// takes a lock or, on the native engine, allocates. Either throws what the learner has thrown
/// since the last call, and training then goes on. Call it from one thread at a time.
class Background {
 public:
  using Task = std::function<void(Learner&)>;

  /// The learner must outlive it. Until then, touch the learner only in a task or just after
  /// `wait`.
  explicit Background(Learner& learner, const BackgroundOptions& options = {});
  /// Waits if there are tasks left, and warns of any error. Otherwise it drops the steps that the
  /// learner has not reached.
  ~Background();

  const Actions& act(const Batch& batch);
  void observe(const Batch& batch);

  /// Has the learner's thread do this after the steps so far, and returns at once.
  void post(Task task);
  /// Those are such tasks.
  void save(const std::filesystem::path& path);
  void checkpoint(const std::filesystem::path& path);
  /// Until the learner has taken in every step and done every task. `heartbeat` may throw.
  void wait(const std::function<void()>& heartbeat = {});

  /// "steps", "updates", "lag", "policy_lag", "hurried_steps", "dropped_steps" and the last
  /// update's metrics. See docs/real-time.md.
  NamedNumbers report() const;

 private:
  class Actor;
  std::unique_ptr<Actor> actor_;
};

}  // namespace canter
