#pragma once

#include <functional>
#include <optional>

#include "canter/run/callback.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/record.hpp"

// Callbacks that play the policy now and then. Give them environments other than training's.
namespace canter {

/// Evaluates at an interval of steps and when a call of `train` ends, and keeps the best policy.
class KeepBest final : public Callback {
 public:
  KeepBest(std::filesystem::path path, VecEnv& envs, std::int64_t interval,
           const EvaluateOptions& options = {})
      : path_(std::move(path)), envs_(&envs), options_(checked(options)), timer_(interval) {}

  /// The best and the latest mean return, once there has been an evaluation.
  std::optional<double> best() const { return best_; }
  std::optional<double> latest() const { return latest_; }

  void on_start(Run& run) override { timer_.start(run.steps()); }
  void on_step(Run& run) override {
    if (timer_.rings(run.steps())) judge(run);
  }
  void on_end(Run& run) override {
    if (judged_at_ != run.steps()) judge(run);
  }

 private:
  void judge(Run& run) {
    if (envs_ == &run.envs) fail("KeepBest needs environments other than training's");
    judged_at_ = run.steps();
    latest_ = evaluate(run.learner.policy(), *envs_, options_).mean;
    if (best_ && *latest_ < *best_) return;
    run.learner.save(path_);
    best_ = latest_;
  }

  std::filesystem::path path_;
  VecEnv* envs_;
  EvaluateOptions options_;
  Interval timer_;
  std::int64_t judged_at_ = -1;
  std::optional<double> best_;
  std::optional<double> latest_;
};

/// Films an episode after every so many of training's, and hands `film`'s frames to a function.
class Videos final : public Callback {
 public:
  using Write = std::function<void(const Run&, const Tensor& frames)>;

  Videos(VecEnv& envs, std::int64_t episodes, Write write)
      : envs_(&envs), timer_(episodes), write_(std::move(write)) {}

  void on_start(Run& run) override {
    if (envs_ == &run.envs) fail("Videos needs environments other than training's");
    timer_.start(run.envs.episodes().count());
  }
  void on_step(Run& run) override {
    const std::int64_t episodes = run.envs.episodes().count();
    if (timer_.rings(episodes)) write_(run, film(run.learner.policy(), *envs_, {.seed = episodes}));
  }

 private:
  VecEnv* envs_;
  Interval timer_;
  Write write_;
};

}  // namespace canter
