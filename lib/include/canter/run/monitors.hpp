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
           const EvaluateOptions& options = {});

  bool is_for_every_rank() const override { return false; }
  /// By default, one that plays at random.
  void set_opponent(std::shared_ptr<Policy> opponent) { opponent_ = std::move(opponent); }

  static bool needs_opponent(const EnvSpec& spec) { return spec.turn_based && spec.n_teams() > 1; }

  /// The best and the latest score, once there has been an evaluation.
  std::optional<double> best() const { return best_; }
  std::optional<double> latest() const { return latest_; }
  /// The score to beat, in place of the file's.
  void set_best(std::optional<double> best) { best_ = best; }

  void on_start(Run& run) override;
  void on_pretraining(Run& run) override;
  void on_step(Run& run) override;
  void on_end(Run& run) override;
  /// Scores the policy, and saves it if it is no worse than the best.
  virtual void on_interval(Run& run);

 protected:
  /// For a class with a `score` of its own.
  KeepBest(const std::filesystem::path& path, std::int64_t interval)
      : path_(expand_home(path)), timer_(interval) {}

  virtual double score(Policy& policy);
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
std::filesystem::path prepared_path(const std::filesystem::path& pattern, std::int64_t steps);

/// Writes a checkpoint at an interval of steps and when a call of `train` ends. "{steps}" in the
/// path stands for their count; without it, each takes the place of the last. It runs on every
/// rank.
class Checkpoints : public Callback {
 public:
  Checkpoints(std::filesystem::path path, std::int64_t interval)
      : path_(std::move(path)), timer_(interval), pretraining_timer_(interval) {}

  void on_start(Run& run) override;
  void on_pretraining(Run& run) override;
  void on_step(Run& run) override;
  void on_end(Run& run) override;
  /// Writes one.
  virtual void on_interval(Run& run);

 protected:
  virtual void save(Run& run, const std::filesystem::path& path);

 private:
  using Progress = std::array<std::int64_t, 3>;

  /// The surplus is known only at the end, and a resumed run needs it.
  static Progress progress_of(Run& run);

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
  void on_start(Run& run) override;
  void on_step(Run& run) override;

 protected:
  /// For a class that overrides both of the functions below.
  explicit Videos(std::int64_t episodes) : timer_(episodes) {}

  /// So that an environment that draws nothing fails before any training.
  virtual void check_draws();
  virtual void make_video(Run& run, std::int64_t seed);

 private:
  VecEnv* envs_ = nullptr;
  Interval timer_;
  Write write_;
};

}  // namespace canter
