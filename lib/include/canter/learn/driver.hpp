#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "canter/learn/bonuses.hpp"
#include "canter/learn/learner_options.hpp"
#include "canter/learn/processes.hpp"
#include "canter/learn/regroup.hpp"
#include "canter/learn/source.hpp"
#include "canter/learn/trainable.hpp"
#include "canter/learn/weight_average.hpp"

namespace canter {

/// What every built-in learner is made on. It holds a policy and a source of minibatches, and deals
/// with seats, regrouping, other processes, interruptions, saved state and counting steps. So an
/// algorithm writes only `update`: see docs/algorithms.md.
template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
class Driver : public Learner {
 public:
  using Options = OptionsType;

  ~Driver() override;
  Driver(Driver&& other) noexcept;
  Driver& operator=(Driver&& other) noexcept;

  /// With the defaults that depend on the environment filled in.
  const Options& options() const { return options_; }

  /// Changes some, as in {{"learning_rate", 1e-5}}, and works the defaults out again. It takes all
  /// or none, and refuses those that the policy or the run has settled.
  void set_options(const Json& changes);

  /// Neither is saved, so set them again after loading. A rollout that is under way starts afresh
  /// when it first gets an extra loss.
  void set_extra_loss(ExtraLoss loss);
  void set_reward_bonus(RewardBonus bonus) { bonuses_.set_own(std::move(bonus)); }

  /// Keeps them for good. Add them before the first step.
  void add_demonstrations(const Demonstrations& demonstrations)
    requires requires(Options options) { options.pretrain_updates; }
  {
    demonstrations.check_fits(policy().spec());
    if (steps() > 0) fail("demonstrations must be added before the learner's first step");
    source_.add_demonstrations(demonstrations);
    if (const auto remark = demonstrations.out_of_bounds(policy().spec())) warn(*remark);
  }

  /// Your own rule for sampling, in place of the options'. Set it before resuming a checkpoint.
  void set_buffer(std::shared_ptr<ReplayBuffer> buffer)
    requires ReplaySource<Source>
  {
    source_.set_buffer(std::move(buffer));
  }
  const TransitionStore& transitions() const
    requires ReplaySource<Source>
  {
    return source_.transitions();
  }
  /// For `hindsight`. It is not saved, so set it again after loading.
  void set_goal_reward(GoalRewards rewards)
    requires ReplaySource<Source>
  {
    source_.set_goal_reward(std::move(rewards));
  }
  void set_goal_reward(GoalReward reward)
    requires ReplaySource<Source>
  {
    set_goal_reward(row_by_row(std::move(reward)));
  }

  PolicyType& policy() final {
    return average_ ? static_cast<PolicyType&>(average_->policy()) : trained_policy();
  }
  PolicyType& trained_policy() final { return static_cast<PolicyType&>(*context_->policy); }
  Seats& seats() final { return seats_; }
  std::shared_ptr<ThreadPool> threads() const final { return context_->pool; }
  Json describe() const final;

  const Actions& act(const Batch& batch) final { return decide(batch, nullptr); }
  void observe(const Batch& batch) final { take_step(batch, /*may_train=*/true); }

  Exploration exploration() const final { return source_.exploration(); }
  void follow(const Batch& batch, const Behavior& behavior) final { decide(batch, &behavior); }
  bool observe_in_haste(const Batch& batch) final;

  /// If the heartbeat throws, a later call carries on from the same minibatch.
  void catch_up() final;

  bool is_pretraining() const final { return source_.is_pretraining(); }

  void pretrain() final;

  /// The normalisers and the schedules then move as playing them would have. If it is interrupted,
  /// the gradient steps that it has taken stand.
  const NamedNumbers& update_from(std::span<const Trajectory> trajectories) final;

  void on_trained() final;

  /// Those that have come up, as of options that have no effect. Training calls it now and then.
  void give_warnings(bool is_ending = false) {
    for (const std::string& warning : context_->take_warnings(is_ending)) warn(warning);
  }

  Communicator* ranks() const final { return context_->ranks.get(); }
  bool agree_to_stop(bool wanted) final { return processes_.agree_to_stop(wanted); }

  void join(const std::shared_ptr<Communicator>& ranks) final;

 protected:
  /// Fills in the options that are unset, for a job of so many processes.
  using Defaults = void (*)(Options& options, const EnvSpec& spec, int ranks);

  /// The source fills in what `defaults` leaves.
  Driver(std::string_view name, const EnvSpec& spec, const Options& given,
         const NetworkFactory& factory, Defaults defaults = nullptr);

  /// Trains on what `source()` gives. If an interruption ends it, it is called again later.
  virtual void update() = 0;

  Source& source() { return source_; }
  const Source& source() const { return source_; }

  /// For a member of the algorithm. The driver saves it, and renews it when the networks change.
  template <class Rows>
  Trainable<Rows> trainable(TrainableOptions which = {}) {
    if (std::ranges::count(optimizers_, which.name, &Optimizers::name) > 0)
      fail("two trainable units have the name '{}'", which.name);
    return Trainable<Rows>(
        optimizers_.emplace_back(std::make_shared<Optimizers>(*context_, std::move(which))));
  }

  /// The metric is the mean of an update's reports. One that is not finite ends the update.
  void report(std::string_view name, double value) { context_->metrics.add(name, value); }

  /// For an update that leaves a part out: what it has not reported stays as it last was.
  void repeat_reports() { context_->metrics.fill_from(metrics()); }

  void persist_training(const Archive& archive) override;

 private:
  Options with_defaults(const Options& given, const EnvSpec& spec, int ranks) const;

  std::unique_ptr<LearnerContext> make_context(const EnvSpec& spec,
                                               const NetworkFactory& factory) const;

  void configure(const Options& options);

  const Actions& decide(const Batch& batch, const Behavior* behavior);

  void take_step(const Batch& batch, bool may_train);

  /// Open transitions must not be spliced onto episodes that they have no part in.
  void check(const Batch& batch, bool follows, std::string_view call);

  Total total() {
    return [this](std::int64_t count) { return processes_.meet(*context_, count); };
  }

  void count_steps(std::int64_t count);

  /// Takes one from `due`, unless it is interrupted.
  void run_update(std::int64_t& due);

  void diagnose(bool is_ending);

  bool is_gathering() const { return seps_ && seps_->is_gathering(steps()); }

  void regroup();

  void follow_policy();

  /// So that what is written straight into `policy()` is trained on, as it is with no average.
  void take_loaded_weights() {
    if (average_ && average_->was_loaded()) average_->pass_on();
  }

  void on_policy_replaced() final;

  void on_new_run() final;

  std::string name_;
  Defaults defaults_;
  Options given_;
  Options options_;
  std::unique_ptr<LearnerContext> context_;
  Source source_;
  std::vector<std::shared_ptr<Optimizers>> optimizers_;
  std::optional<WeightAverage> average_;
  Seats seats_;
  std::optional<SelectiveSharing> seps_;
  Processes processes_;
  Bonuses bonuses_;
  Actions actions_;
  std::int64_t updates_due_ = 0;
  bool must_regroup_ = false;
  bool has_checked_precision_ = false;
};

}  // namespace canter

#include "canter/learn/driver_members.hpp"
