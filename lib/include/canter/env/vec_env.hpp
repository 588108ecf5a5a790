#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "canter/core/random.hpp"
#include "canter/core/thread_pool.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"
#include "canter/env/episodes.hpp"

namespace canter {

/// Environments that step together into one Batch, and restart by themselves. `vectorize` makes one
/// from Envs; derive from it for a simulator that is batched already.
class VecEnv {
 public:
  explicit VecEnv(EnvSpec spec, std::uint64_t seed = 0)
      : batch_(std::move(spec)), episodes_(batch_.spec()), seed_(seed) {}
  virtual ~VecEnv() = default;
  VecEnv(VecEnv&&) = default;
  VecEnv& operator=(VecEnv&&) = default;

  const EnvSpec& spec() const { return batch_.spec(); }
  const EpisodeLog& episodes() const { return episodes_; }
  std::int64_t steps() const { return episodes_.steps(); }

  /// The batch to act on. It starts the environments if they are not running, with a seed that
  /// moves on with the run, so that a restart does not replay old episodes.
  const Batch& batch() { return running_ ? batch_ : reset(Rng(seed_, steps())()); }

  const Batch& reset(std::uint64_t seed) {
    running_ = false;
    batch_.restart();
    episodes_.restart();
    reset_envs(seed, batch_);
    running_ = true;
    return batch_;
  }

  const Batch& step(const Actions& actions) {
    if (!running_) fail("the environments are not running: act on batch() or reset(seed) first");
    if (actions.rows() != batch_.rows()) {
      fail("the batch has {} rows, but there are actions for {}", batch_.rows(), actions.rows());
    }
    for (int row = 0; row < batch_.rows(); ++row) {
      if (batch_.must_act(row)) batch_.check_action(row, actions[row]);
    }
    running_ = false;  // stays so if an environment throws, leaving the batch half written
    batch_.next_step();
    step_envs(actions, batch_);
    episodes_.record(batch_);
    running_ = true;
    return batch_;
  }

  /// The seed that the environments take when they next start by themselves.
  void set_seed(std::uint64_t seed) { seed_ = seed; }
  std::uint64_t seed() const { return seed_; }

  /// The batch as it stands, whether or not the environments are running.
  const Batch& last_batch() const { return batch_; }
  /// Takes them from whichever learner had them, as they stand.
  void claim() { batch_.renew_origin(); }
  /// Drops another run's episodes and counts, to serve one that has taken `steps_so_far`.
  void start_run(std::int64_t steps_so_far) {
    claim();
    if (steps() > 0) abandon();
    episodes_ = EpisodeLog(spec(), steps_so_far);
  }

  /// Trades the log for another, so that some episodes can be counted apart.
  void swap_episodes(EpisodeLog& other) { std::swap(episodes_, other); }

  /// Gives up the episodes under way. The next `batch()` starts new ones.
  void abandon() { running_ = false; }

  /// Offers a learner's threads, so that the two do not compete for cores with a team each.
  virtual void share_threads(const std::shared_ptr<ThreadPool>& /*pool*/) {}
  /// A picture of one environment, as MultiAgentEnv::render gives it.
  virtual Tensor render(int /*env*/) const { return {}; }

  /// Returns false if the environments could not save their state, so that their episodes restart.
  bool persist(const Archive& archive) {
    archive("seed", seed_);
    archive("episodes", episodes_);
    bool whole = !archive.is_loading() && (!running_ || persist_running(archive));
    bool running = running_;
    archive("whole", whole);
    archive("running", running);
    if (archive.is_loading()) running_ = running && whole && persist_running(archive);
    return whole && running == running_;
  }

 protected:
  /// Starts every environment, and requests its first actions.
  virtual void reset_envs(std::uint64_t seed, Batch& batch) = 0;
  /// Steps every environment and restarts those that end, writing as Batch describes.
  virtual void step_envs(const Actions& actions, Batch& batch) = 0;
  virtual bool persist_envs(const Archive& /*archive*/) { return false; }

 private:
  bool persist_running(const Archive& archive) {
    if (!persist_envs(archive["state"])) return false;
    archive("batch", batch_);
    return true;
  }

  Batch batch_;
  EpisodeLog episodes_;
  std::uint64_t seed_;
  bool running_ = false;
};

}  // namespace canter
