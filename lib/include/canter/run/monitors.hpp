#pragma once

#include <array>
#include <functional>
#include <optional>

#include "canter/core/atomic_file.hpp"
#include "canter/core/paths.hpp"
#include "canter/run/callback.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/match.hpp"
#include "canter/run/record.hpp"

// Callbacks that act at an interval. Those that play need environments other than training's.
// Each decides when to act. A derived class may change how, through the virtual functions.
namespace canter {

/// Evaluates at an interval of steps and when a call of `train` ends, and keeps the best policy.
/// One that is in the file already is the one to beat. Where agents take turns, returns
/// may always sum to 0, so the score is the share of the points against an opponent.
class KeepBest : public Callback {
 public:
  KeepBest(const std::filesystem::path& path, VecEnv& envs, std::int64_t interval,
           const EvaluateOptions& options = {})
      : path_(expand_home(path)), envs_(&envs), options_(checked(options)), timer_(interval) {}

  bool is_for_every_rank() const override { return false; }
  /// By default, one that plays at random.
  void set_opponent(std::shared_ptr<Policy> opponent) { opponent_ = std::move(opponent); }

  static bool needs_opponent(const EnvSpec& spec) { return spec.turn_based && spec.n_teams() > 1; }

  /// The best and the latest score, once there has been an evaluation.
  std::optional<double> best() const { return best_; }
  std::optional<double> latest() const { return latest_; }
  /// The score to beat, in place of the file's.
  void set_best(std::optional<double> best) { best_ = best; }

  void on_start(Run& run) override {
    if (envs_ == &run.envs) fail("KeepBest needs environments other than training's");
    timer_.start(run.steps());
    prepare_to_write(path_);
    judged_at_ = -1;
    if (!best_ && std::filesystem::exists(path_))
      with_saved_policy(path_, run.learner, [&](Policy& saved) { best_ = score(saved); });
  }
  void on_pretraining(Run& run) override {
    if (!run.learner.is_pretraining()) on_interval(run);
  }
  void on_step(Run& run) override {
    if (timer_.rings(run.steps())) on_interval(run);
  }
  void on_end(Run& run) override {
    if (judged_at_ != run.steps()) on_interval(run);
  }
  /// Scores the policy, and saves it if it is no worse than the best.
  virtual void on_interval(Run& run) {
    judged_at_ = run.steps();
    latest_ = score(run.learner.policy());
    if (best_ && *latest_ < *best_) return;
    save(run, path_);
    best_ = latest_;
  }

 protected:
  /// For a class with a `score` of its own.
  KeepBest(const std::filesystem::path& path, std::int64_t interval)
      : path_(expand_home(path)), timer_(interval) {}

  virtual double score(Policy& policy) {
    if (!opponent_ && needs_opponent(envs_->spec())) opponent_ = std::make_shared<RandomPolicy>();
    if (!opponent_) return evaluate(policy, *envs_, options_).mean;
    return match(policy, *opponent_, *envs_, options_).points() / options_.episodes;
  }
  virtual void save(Run& run, const std::filesystem::path& path) { run.learner.save(path); }

 private:
  std::filesystem::path path_;
  VecEnv* envs_ = nullptr;
  EvaluateOptions options_;
  std::shared_ptr<Policy> opponent_;
  Interval timer_;
  std::int64_t judged_at_ = -1;
  std::optional<double> best_;
  std::optional<double> latest_;
};

/// The path with the count in place of each "{steps}", once `prepare_to_write` has passed it.
inline std::filesystem::path prepared_path(const std::filesystem::path& pattern,
                                           std::int64_t steps) {
  constexpr std::string_view mark = "{steps}";
  std::string path = to_utf8(pattern);
  for (auto at = path.find(mark); at != std::string::npos; at = path.find(mark))
    path.replace(at, mark.size(), std::to_string(steps));
  if (path.find("{steps") != std::string::npos)
    fail("'{}' can hold only a plain {}", to_utf8(pattern), mark);
  prepare_to_write(from_utf8(path));
  return from_utf8(path);
}

/// Writes a checkpoint at an interval of steps and when a call of `train` ends. "{steps}" in the
/// path stands for their count; without it, each takes the place of the last. It runs on every
/// rank.
class Checkpoints : public Callback {
 public:
  Checkpoints(std::filesystem::path path, std::int64_t interval)
      : path_(std::move(path)), timer_(interval), pretraining_timer_(interval) {}

  void on_start(Run& run) override {
    prepared_path(path_, run.steps());
    written_at_.reset();
    timer_.start(run.steps());
    pretraining_timer_.start(run.learner.updates());
  }
  void on_pretraining(Run& run) override {
    if (pretraining_timer_.rings(run.learner.updates())) on_interval(run);
  }
  void on_step(Run& run) override {
    if (timer_.rings(run.steps())) on_interval(run);
  }
  void on_end(Run& run) override {
    if (written_at_ != progress_of(run)) on_interval(run);
  }
  /// Writes one.
  virtual void on_interval(Run& run) {
    save(run, prepared_path(path_, run.steps()));
    written_at_ = progress_of(run);
  }

 protected:
  virtual void save(Run& run, const std::filesystem::path& path) {
    checkpoint(path, run.learner, run.envs);
  }

 private:
  using Progress = std::array<std::int64_t, 3>;

  /// The surplus is known only at the end, and a resumed run needs it.
  static Progress progress_of(Run& run) {
    return {run.steps(), run.learner.updates(), run.learner.clock().surplus};
  }

  std::filesystem::path path_;
  Interval timer_;
  Interval pretraining_timer_;  // in updates
  std::optional<Progress> written_at_;
};

/// Films an episode after every so many of training's, and hands `film`'s frames to a function.
class Videos : public Callback {
 public:
  using Write = std::function<void(const Run&, const Tensor& frames)>;

  Videos(VecEnv& envs, std::int64_t episodes, Write write)
      : envs_(&envs), timer_(episodes), write_(std::move(write)) {}

  bool is_for_every_rank() const override { return false; }
  void on_start(Run& run) override {
    if (envs_ == &run.envs) fail("Videos needs environments other than training's");
    check_draws();
    timer_.start(run.envs.episodes().count());
  }
  void on_step(Run& run) override {
    const std::int64_t episodes = run.envs.episodes().count();
    if (timer_.rings(episodes)) make_video(run, /*seed=*/episodes);
  }

 protected:
  /// For a class that overrides both of the functions below.
  explicit Videos(std::int64_t episodes) : timer_(episodes) {}

  /// So that an environment that draws nothing fails before any training.
  virtual void check_draws() {
    envs_->batch();
    picture_of(*envs_);
  }
  virtual void make_video(Run& run, std::int64_t seed) {
    write_(run, film(run.learner.policy(), *envs_, {.seed = seed}));
  }

 private:
  VecEnv* envs_ = nullptr;
  Interval timer_;
  Write write_;
};

}  // namespace canter
