#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <utility>

#include "canter/core/named_numbers.hpp"
#include "canter/core/safetensors.hpp"
#include "canter/core/statistics.hpp"
#include "canter/core/thread_pool.hpp"
#include "canter/env/policy.hpp"
#include "canter/learn/run_clock.hpp"
#include "canter/policy/behavior.hpp"
#include "canter/policy/seats.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// An algorithm that is stepped by its caller:
///
///     learner.observe(envs.step(learner.act(envs.batch())));
///
/// `train` is that line in a loop, with callbacks.
class Learner {
 public:
  using Histograms = std::map<std::string, Histogram, std::less<>>;

  virtual ~Learner() = default;

  /// Actions for the rows that must act. They stay valid until the next call.
  virtual const Actions& act(const Batch& batch) = 0;
  /// Takes in the step that followed `act`, and updates when an update is due.
  virtual void observe(const Batch& batch) = 0;
  /// Whether there is training to do before the first step, and a little of it. `act` does the
  /// rest.
  virtual bool is_pretraining() const { return false; }
  virtual void pretrain() {}

  // For Background, where a copy of the policy acts and the learner comes after.

  virtual Exploration exploration() const { fail_in_background(); }
  /// In place of `act`: it takes these actions for its own.
  virtual void follow(const Batch& /*batch*/, const Behavior& /*behavior*/) {
    fail_in_background();
  }
  /// In place of `observe`, when it has fallen behind. A learner from replay keeps the step and
  /// leaves its updates out. Returns whether it has done that.
  virtual bool observe_in_haste(const Batch& batch) {
    observe(batch);
    return false;
  }

  /// Finishes an update that was interrupted. `act` does it too.
  virtual void catch_up() {}

  /// Called when `train` has taken all its steps, to warn of what only that shows.
  virtual void on_trained() {}

  /// What has been learned, for evaluation and saving.
  virtual Policy& policy() = 0;
  /// What its updates change, and what acts in training. It is `policy`, unless that is an average.
  virtual Policy& trained_policy() { return policy(); }

  /// The algorithm's name and options, which are saved with every file.
  virtual Json describe() const;
  /// Who plays each seat, for a learner that lets others play.
  virtual Seats& seats() { fail("this learner plays every seat itself"); }
  /// One update from trajectories that were gathered elsewhere. It returns `metrics()`.
  virtual const NamedNumbers& update_from(std::span<const Trajectory> /*trajectories*/) {
    fail("this learner trains only on what it has played");
  }

  /// Trains together with other processes from now on. Call it through `distribute`.
  virtual void join(const std::shared_ptr<Communicator>& /*ranks*/) {
    fail("this learner cannot train together with other processes");
  }
  /// Null for a process alone.
  virtual Communicator* ranks() const { return nullptr; }
  /// The rank that saved the checkpoint which it has resumed; 0 if there was none.
  int resumed_rank() const { return resumed_rank_; }
  /// Whether `train` is to stop, since this process or another wants to. All get the same answer.
  virtual bool agree_to_stop(bool wanted) { return sum_over(ranks(), wanted ? 1 : 0) > 0; }
  bool is_first_rank() const { return ranks() == nullptr || ranks()->rank() == 0; }

  /// The threads that it works with, if it has any to share.
  virtual std::shared_ptr<ThreadPool> threads() const { return nullptr; }

  /// Environment steps so far, over all processes, which is what schedules follow. A built-in
  /// learner counts them in `observe`, and `train` does it for any other.
  std::int64_t steps() const { return clock_.steps(); }
  RunClock& clock() { return clock_; }

  std::int64_t updates() const { return updates_; }
  /// Of the last update.
  const NamedNumbers& metrics() const { return metrics_; }
  const Histograms& histograms() const { return histograms_; }

  /// Saves the policy alone. See `checkpoint` for the whole run.
  void save(const std::filesystem::path& path) { write(path, saved_policy()); }
  SavedFile saved_policy();
  /// Of several processes, rank 0 writes to the path and the others wait for that. Then they each
  /// write a checkpoint of their own beside it, but no policy.
  void write(const std::filesystem::path& path, const SavedFile& file);

  /// Saves or restores the policy and, if `whole`, all else that the run depends on.
  void persist(const Archive& archive, bool whole = true);

  /// Loads the policy's state, and goes on with the same run: its counts and schedules stand.
  void replace_policy(const Archive& state);

  /// A function that long updates call now and then. If it throws, the update is set aside, and
  /// the next `act` finishes it. This returns the one that it had.
  std::function<void()> set_heartbeat(std::function<void()> heartbeat) {
    return std::exchange(heartbeat_, std::move(heartbeat));
  }

  /// Where its warnings go, in place of stderr. An empty one drops them.
  void set_warning_handler(WarningHandler handler) { warn_ = std::move(handler); }
  void warn(const std::string& message) const;

 protected:
  Learner() = default;
  Learner(Learner&&) = default;
  Learner& operator=(Learner&&) = default;

  /// The state that is not the policy's: optimisers, generators, stored experience.
  virtual void persist_training(const Archive& /*archive*/) {}
  /// Drops what belonged to the old weights, such as optimisers' moments.
  virtual void on_policy_replaced() {}
  /// Follows that when a file is loaded. For a checkpoint, `persist_training` comes next.
  virtual void on_new_run() {}

  /// Counts an update, and returns its metrics to fill in.
  NamedNumbers& record_update();
  Histograms& own_histograms() { return histograms_; }
  Histogram& histogram(std::string_view name);

  void heartbeat() const {
    if (heartbeat_) heartbeat_();
  }
  const std::function<void()>& heartbeat_function() const { return heartbeat_; }

 private:
  [[noreturn]] static void fail_in_background();

  RunClock clock_;
  std::int64_t updates_ = 0;
  int resumed_rank_ = 0;
  std::pair<std::string, int> saves_;  // a moment of the run, and the saves that were made at it
  NamedNumbers metrics_;
  Histograms histograms_;
  std::function<void()> heartbeat_;
  WarningHandler warn_ = print_warning;
};

/// Where a rank keeps its checkpoint: "run.safetensors" for rank 0, and "run.rank1.safetensors"
/// for 1.
std::filesystem::path path_of_rank(const std::filesystem::path& path, int rank);

}  // namespace canter
