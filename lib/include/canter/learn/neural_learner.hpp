#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "canter/core/crc32c.hpp"
#include "canter/learn/diagnosis.hpp"
#include "canter/learn/learner.hpp"
#include "canter/learn/reward_normalizer.hpp"
#include "canter/learn/seps.hpp"
#include "canter/policy/features.hpp"
#include "canter/policy/seats.hpp"
#include "canter/policy/sharing.hpp"

namespace canter {

// The options that every built-in learner ends with.
// clang-format off
#define CANTER_LEARNER_OPTIONS(option)                                                             \
  CANTER_SEPS_OPTIONS(option)                                                                      \
  CANTER_POOL_OPTIONS(option)                                                                      \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the weights, the actions and the sampling.")   \
  option(int, threads, 1, between(1, ThreadPool::max_threads),                                     \
         "The threads to compute with. The same seed, threads and CPU give the same weights.")
// clang-format on

/// What the built-in learners have in common: a NeuralPolicy, seats for other players, and
/// selective sharing. A learner sees only the rows that are its own to play.
template <class OptionsType, class PolicyType>
class NeuralLearner : public Learner {
 public:
  using Options = OptionsType;

  /// With the defaults that depend on the environment filled in.
  const Options& options() const { return options_; }
  PolicyType& policy() final { return *policy_; }
  Seats& seats() final { return seats_; }
  std::shared_ptr<ThreadPool> threads() const final { return pool_; }

  const Actions& act(const Batch& batch) final {
    check(batch);
    if (!clock().is_at(batch)) check_can_join(batch, "act");
    catch_up();
    const auto rows = seats_.play(batch, *policy_, steps(), rng_, actions_);
    for (const int row : rows) {
      if (!is_open(row) || batch.is_first(row)) continue;
      fail("act was called twice, with no observe of the step between ({})", batch.where(row));
    }
    play(batch, rows, actions_);
    for (const int row : rows) {
      if (batch.is_first(row)) rewards_.begin_episode(row);
    }
    diagnosis_.on_act(batch, rows, actions_);
    clock().stand_at(batch);
    if (is_gathering()) seps_->record_actions(batch, rows, actions_);
    return actions_;
  }

  void observe(const Batch& batch) final {
    check(batch);
    if (clock().is_at(batch)) fail("observe was given a batch that it or act has seen: step first");
    if (!clock().knows(batch)) check_can_join(batch, "observe");
    const std::span<const Earning> earnings = store(batch);
    if (is_gathering()) seps_->record_step(batch, rng_);
    const std::int64_t before = steps();
    clock().count(batch, ranks());
    rewards_.track(earnings, occasion(batch));
    diagnosis_.on_step(batch);
    plan(batch, before);
    catch_up();
    if (batch.serial() % 16 == 0) diagnose(/*is_ending=*/false);
  }

  void on_trained() final {
    diagnose(/*is_ending=*/true);
    if (updates() == 0 && steps() > 0) {
      std::string needs = first_update_needs();
      if (seps_ && options_.sharing_freeze)
        needs += fmt::format(", after a sharing_warmup of {} steps", options_.sharing_warmup);
      diagnosis_.on_no_update(steps(), needs);
    }
    give_warnings();
  }

  /// If the heartbeat throws, a later call carries on from the same minibatch.
  void catch_up() final {
    work();
    if (must_regroup_) regroup();
  }

  Communicator* ranks() const final { return ranks_.get(); }

  void join(const std::shared_ptr<Communicator>& ranks) final {
    Json settings = to_json(options_);
    for (const char* own : {"seed", "threads", "diagnose"}) settings.erase(own);
    const std::string text = fmt::format("{} {} {} {}", name_, steps(), updates(), settings.dump());
    const std::uint32_t own = crc32c(std::as_bytes(std::span(text)));
    std::uint32_t first = own;
    ranks->broadcast(std::as_writable_bytes(std::span(&first, 1)));
    if (sum_over(ranks.get(), own != first ? 1 : 0) > 0) {
      fail(
          "the processes differ in their learner, options or steps so far. Set any option whose "
          "default depends on n_envs, and load the same file in each");
    }
    ranks_ = ranks;
    if (ranks->rank() > 0) rng_ = Rng(rng_(), ranks->rank());
    take_first_ranks_policy();
    if (updates() == 0) follow_policy();
  }

  Json describe() const final {
    return {{"name", name_}, {"options", to_json(options_)}, {"derived", derived_}};
  }

 protected:
  /// `options` are the `given` ones with the defaults filled in.
  NeuralLearner(std::string_view name, const EnvSpec& spec, const Options& given,
                const Options& options, const NetworkFactory& factory)
      : name_(name),
        options_(options),
        derived_(filled_in(to_json(given), to_json(options))),
        rng_(options.seed),
        pool_(std::make_shared<ThreadPool>(options.threads)),
        policy_(std::make_unique<PolicyType>(spec, narrow<typename PolicyType::Options>(options),
                                             rng_, factory)),
        seats_(spec, narrow<PoolOptions>(options)),
        actions_(spec),
        rewards_(spec.rows(), options.gamma),
        diagnosis_(spec, options.diagnose) {
    if (options.sharing->mode == Sharing::selective) {
      seps_.emplace(spec, narrow<SepsOptions>(options));
    } else if (options.sharing_k) {
      fail("option 'sharing_k' is for selective sharing, which is not chosen");
    }
  }

  /// Sets the actions of `rows`, and opens their transitions.
  virtual void play(const Batch& batch, std::span<const int> rows, Actions& actions) = 0;
  virtual bool is_open(int row) = 0;
  /// Takes in the transitions that a step closes, and returns what they earned.
  virtual std::span<const Earning> store(const Batch& batch) = 0;
  /// Decides what training is due after that step. Every rank must decide alike.
  virtual void plan(const Batch& batch, std::int64_t steps_before) = 0;
  /// Does that training, from wherever an exception left it.
  virtual void work() = 0;
  /// Starts optimisers and workspaces for the networks that the policy has now.
  virtual void follow_policy() = 0;

  /// Such as "learning_starts, which is 1000".
  virtual std::string first_update_needs() = 0;
  virtual bool needs_whole_episodes() const { return false; }

  /// A count, summed over the processes.
  std::int64_t total(std::int64_t count) {
    return ranks_ ? std::llround(sum_over(ranks(), static_cast<double>(count))) : count;
  }

  Rng& rng() { return rng_; }
  ThreadPool& pool() { return *pool_; }

  RewardNormalizer& rewards() { return rewards_; }
  Diagnosis& diagnosis() { return diagnosis_; }
  Occasion occasion(const Batch& batch) const {
    return {.step = static_cast<double>(batch.serial()), .run_steps = static_cast<double>(steps())};
  }

  /// Moves the observation normalisers toward these. Processes must meet equally often, so for
  /// them it is all one step.
  void track(std::span<const Trajectory> trajectories) {
    Features& features = policy_->features();
    for (const Trajectory& episode : trajectories) {
      for (Index step = 0; step < episode.steps(); ++step) {
        features.track(episode.agent, episode.observation(step));
        if (!ranks_) features.refresh({.step = static_cast<double>(step)});
      }
    }
    if (ranks_) features.refresh({}, ranks());
  }

  /// Call it where a handler may throw.
  void give_warnings(bool is_ending = false) {
    if (const auto wild = policy_->features().take_wild(is_ending))
      diagnosis_.on_wild_observation(*wild);
    if (const auto wild = rewards_.take_wild(is_ending)) diagnosis_.on_wild_reward(*wild);
    for (const std::string& warning : diagnosis_.take_warnings()) warn(warning);
  }

  /// Before an update from outside.
  void admit(std::span<const Trajectory> trajectories) {
    check_trajectories(trajectories, policy_->spec());
    catch_up();
    if (!seps_ || !seps_->is_pending()) return;
    fail(
        "selective sharing groups agents by steps that the learner takes itself: train from "
        "outside once it has");
  }

  /// After an update from outside: moves the normalisers and the schedules as playing it would.
  void count_as_seen(std::span<const Trajectory> trajectories) {
    track(trajectories);
    Index decisions = 0;
    for (const Trajectory& episode : trajectories) decisions += episode.steps();
    clock().advance(ceil_div(total(decisions), policy_->spec().agents_per_step()));
  }

  /// Whether training waits for selective sharing.
  bool is_frozen() const {
    return options_.sharing_freeze && is_gathering() && seps_->is_pending();
  }
  /// Call it where the networks may be replaced.
  void allow_regrouping() { must_regroup_ = seps_ && seps_->is_due(steps()); }

  void on_policy_replaced() override {
    follow_policy();
    rewards_.restart(policy_->reward_scale());
    must_regroup_ = false;
  }

  void on_new_run() override {
    seats_.restart();
    diagnosis_ = Diagnosis(policy_->spec(), options_.diagnose);
    if (seps_) seps_->restart(policy_->embeddings().rows() > 0);
  }

  void persist_training(const Archive& archive) override {
    archive("rng", rng_);
    archive("rewards", rewards_);
    archive("must_regroup", must_regroup_);
    archive.check(!must_regroup_ || seps_, "must_regroup");
    seats_.persist(archive["seats"], *policy_);
    if (seps_) archive("seps", *seps_);
  }

 private:
  void check(const Batch& batch) const {
    policy_->check_batch(batch);
    policy_->spec().check_trains_on(batch.spec());
  }

  /// Transitions that are open would be spliced onto episodes that they have no part in.
  void check_can_join(const Batch& batch, std::string_view call) const {
    if (steps() == 0 || batch.is_fresh()) return;
    fail(
        "{} was given a batch that does not follow the last one that the learner saw: observe "
        "every step, or else start new episodes",
        call);
  }

  void diagnose(bool is_ending) {
    diagnosis_.check_rewards(rewards_.only_reward(), is_ending);
    if (needs_whole_episodes()) diagnosis_.check_episodes_end(is_ending);
    give_warnings(is_ending);
  }

  bool is_gathering() const { return seps_ && seps_->is_gathering(steps()); }

  void regroup() {
    Rng rng = rng_;  // a copy, so that an interrupted grouping can start again alike
    Grouping found;
    try {
      found = seps_->group(steps(), rng, [this] { heartbeat(); });
    } catch (const NumericError&) {  // the same data would only fail again
      must_regroup_ = false;
      throw;
    }
    rng_ = rng;
    must_regroup_ = false;
    if (ranks_) {
      ranks_->broadcast(std::as_writable_bytes(std::span(found.labels)));
      ranks_->broadcast(found.embeddings.bytes());
    }
    policy_->set_embeddings(std::move(found.embeddings));
    if (std::ranges::equal(groups_from_labels(policy_->spec(), found.labels), policy_->groups()))
      return;
    policy_->regroup(found.labels, options_.sharing_restart ? &rng_ : nullptr);
    if (ranks_) take_first_ranks_policy();
    follow_policy();
  }

  void take_first_ranks_policy() {
    NamedTensors state;
    policy_->persist(Archive::saving(state));
    broadcast(*ranks_, state);
    policy_->persist(Archive::loading(state));
  }

  std::string_view name_;
  Options options_;
  std::vector<std::string> derived_;  // the options that were chosen to suit the environments
  Rng rng_;
  std::shared_ptr<ThreadPool> pool_;
  std::shared_ptr<Communicator> ranks_;
  std::unique_ptr<PolicyType> policy_;
  std::optional<SelectiveSharing> seps_;
  Seats seats_;
  Actions actions_;
  RewardNormalizer rewards_;
  Diagnosis diagnosis_;
  bool must_regroup_ = false;
};

}  // namespace canter
