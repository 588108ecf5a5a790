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

  const Batch& reset(std::uint64_t seed);

  const Batch& step(const Actions& actions);

  /// The seed that the environments take when they next start by themselves.
  void set_seed(std::uint64_t seed) { seed_ = seed; }
  std::uint64_t seed() const { return seed_; }

  /// The batch as it stands, whether or not the environments are running.
  const Batch& last_batch() const { return batch_; }
  /// Takes them from whichever learner had them, as they stand.
  void claim() { batch_.renew_origin(); }
  /// Drops another run's episodes and counts, to serve one that has taken `steps_so_far`.
  void start_run(std::int64_t steps_so_far);

  /// Trades the log for another, so that some episodes can be counted apart.
  void swap_episodes(EpisodeLog& other) { std::swap(episodes_, other); }

  /// Gives up the episodes under way. The next `batch()` starts new ones.
  void abandon() { running_ = false; }

  /// Offers a learner's threads, so that the two do not compete for cores with a team each.
  virtual void share_threads(const std::shared_ptr<ThreadPool>& /*pool*/) {}
  /// A picture of one environment, as MultiAgentEnv::render gives it.
  virtual Tensor render(int /*env*/) const { return {}; }

  /// Returns false if the environments could not save their state, so that their episodes restart.
  bool persist(const Archive& archive);

 protected:
  /// Starts every environment, and requests its first actions.
  virtual void reset_envs(std::uint64_t seed, Batch& batch) = 0;
  /// Steps every environment and restarts those that end, writing as Batch describes.
  virtual void step_envs(const Actions& actions, Batch& batch) = 0;
  virtual bool persist_envs(const Archive& /*archive*/) { return false; }

 private:
  bool persist_running(const Archive& archive);

  Batch batch_;
  EpisodeLog episodes_;
  std::uint64_t seed_;
  bool running_ = false;
};

}  // namespace canter
