#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "canter/learn/learner_options.hpp"
#include "canter/learn/processes.hpp"
#include "canter/learn/regroup.hpp"
#include "canter/learn/reward_bonus.hpp"
#include "canter/learn/source.hpp"
#include "canter/learn/trainable.hpp"

namespace canter {

/// What every built-in learner is made on. It holds a policy and a source of minibatches, and deals
/// with seats, regrouping, other processes, interruptions, saved state and counting steps. So an
/// algorithm writes only `update`: see docs/algorithms.md.
template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
class Driver : public Learner {
 public:
  using Options = OptionsType;

  /// With the defaults that depend on the environment filled in.
  const Options& options() const { return options_; }

  /// Changes some, as in {{"learning_rate", 1e-5}}, and works the defaults out again. It takes all
  /// or none, and refuses those that the policy or the run has settled.
  void set_options(const Json& changes) {
    const auto given = from_json<Options>(with_changes(to_json(given_), changes));
    const Options options = with_defaults(given, policy().spec(), context_->n_ranks());
    check_changes(to_json(options_), to_json(options), policy().describe()["options"],
                  /*is_under_way=*/true);
    if (options.threads != options_.threads || options.precision != options_.precision)
      fail("'{}' can change only when a file is loaded",
           options.threads != options_.threads ? "threads" : "precision");
    configure(options);
    const Json all = to_json(given_ = given);
    for (const std::string& unused : unused_options(all, to_json(Options()), changes)) warn(unused);
  }

  /// Neither is saved, so set them again after loading. A rollout that is under way starts afresh
  /// when it first gets an extra loss.
  void set_extra_loss(ExtraLoss loss) {
    if (loss && !context_->extra_loss && !source_.keeps_observations()) catch_up();
    std::swap(context_->extra_loss, loss);
    try {
      source_.configure(Source::Settings::of(options_));
    } catch (...) {
      context_->extra_loss = std::move(loss);
      throw;
    }
  }
  void set_reward_bonus(RewardBonus bonus) {
    reward_bonus_ = std::move(bonus);
    if (!bonus_tracker_) bonus_tracker_.emplace(policy().spec());
  }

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

  PolicyType& policy() final { return static_cast<PolicyType&>(*context_->policy); }
  Seats& seats() final { return seats_; }
  std::shared_ptr<ThreadPool> threads() const final { return context_->pool; }
  Json describe() const final {
    return {{"name", name_}, {"options", to_json(options_)}, {"given", to_json(given_)}};
  }

  const Actions& act(const Batch& batch) final { return decide(batch, nullptr); }
  void observe(const Batch& batch) final { take_step(batch, /*may_train=*/true); }

  Exploration exploration() const final { return source_.exploration(); }
  void follow(const Batch& batch, const Behavior& behavior) final { decide(batch, &behavior); }
  bool observe_in_haste(const Batch& batch) final {
    take_step(batch, /*may_train=*/!ReplaySource<Source>);
    return ReplaySource<Source>;
  }

  /// If the heartbeat throws, a later call carries on from the same minibatch.
  void catch_up() final {
    context_->heartbeat = &heartbeat_function();
    while (is_pretraining()) pretrain();
    while (updates_due_ > 0) {
      run_update(updates_due_);
      if (updates_due_ > 0) context_->allow_interruption();
    }
    if (must_regroup_) regroup();
  }

  bool is_pretraining() const final { return source_.is_pretraining(); }

  void pretrain() final {
    context_->heartbeat = &heartbeat_function();
    processes_.meet(*context_, 0);
    if (updates() == 0 && context_->optimizer.learning_rate(0) == 0)
      warn("pretraining has the learning_rate of step 0, which is 0, so it will learn nothing");
    for (std::int64_t at_a_time = 100; at_a_time > 0 && is_pretraining();) run_update(at_a_time);
  }

  /// The normalisers and the schedules then move as playing them would have. If it is interrupted,
  /// the gradient steps that it has taken stand.
  const NamedNumbers& update_from(std::span<const Trajectory> trajectories) final {
    check_trajectories(trajectories, policy().spec());
    catch_up();
    if (seps_ && seps_->is_pending())
      fail(
          "selective sharing groups agents by steps that the learner takes itself: train from "
          "outside once it has");
    source_.train_on(trajectories, total(), [this] {
      std::int64_t one = 1;
      run_update(one);
    });
    Index decisions = 0;
    for (const Trajectory& episode : trajectories) {
      policy().features().track(episode);
      decisions += episode.steps();
    }
    count_steps(ceil_div(total()(decisions), policy().spec().agents_per_step()));
    give_warnings();
    return metrics();
  }

  void on_trained() final {
    diagnose(/*is_ending=*/true);
    if (updates() > 0 || steps() == 0) return;
    std::string needs = source_.first_update_needs();
    if (seps_ && options_.sharing_freeze)
      needs += fmt::format(", after a sharing_warmup of {} steps", options_.sharing_warmup);
    context_->diagnosis.on_no_update(steps(), needs);
    give_warnings();
  }

  /// Those that have come up, as of options that have no effect. Training calls it now and then.
  void give_warnings(bool is_ending = false) {
    for (const std::string& warning : context_->take_warnings(is_ending)) warn(warning);
  }

  Communicator* ranks() const final { return context_->ranks.get(); }
  bool agree_to_stop(bool wanted) final { return processes_.agree_to_stop(wanted); }

  void join(const std::shared_ptr<Communicator>& ranks) final {
    const Options options = with_defaults(given_, policy().spec(), ranks->size());
    Json shared = to_json(options);
    for (const char* own : {"seed", "threads", "diagnose"}) shared.erase(own);
    processes_.join(*context_, ranks,
                    fmt::format("{} {} {} {}", name_, steps(), updates(), shared.dump()),
                    ranks->rank() == resumed_rank());
    configure(options);
    if (steps() == 0 && updates() == 0) follow_policy();
  }

 protected:
  /// Fills in the options that are unset, for a job of so many processes.
  using Defaults = void (*)(Options& options, const EnvSpec& spec, int ranks);

  Driver(std::string_view name, const EnvSpec& spec, const Options& given,
         const NetworkFactory& factory, Defaults defaults = nullptr)
      : name_(name),
        defaults_(defaults),
        given_(given),
        options_(with_defaults(given, spec, 1)),
        context_(make_context(spec, factory)),
        source_(*context_, Source::Settings::of(options_)),
        seats_(spec, narrow<PoolOptions>(options_)),
        actions_(spec) {
    if (options_.sharing->mode == Sharing::selective)
      seps_.emplace(spec, narrow<SepsOptions>(options_));
  }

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

  void persist_training(const Archive& archive) override {
    context_->steps = steps();
    archive("rng", context_->rng);
    archive("rewards", context_->rewards);
    if (archive.has("metrics/sums/names")) archive("metrics", context_->metrics);
    for (const auto& optimizers : optimizers_) optimizers->persist(archive);
    archive.count("updates_due", updates_due_);
    if (!source_.persist(archive)) updates_due_ = 0;
    seats_.persist(archive["seats"], policy());
    archive("must_regroup", must_regroup_);
    archive.check(!must_regroup_ || seps_, "must_regroup");
    if (seps_) archive("seps", *seps_);
    if (archive.is_loading() && archive.has("bonus/is_known"))
      bonus_tracker_.emplace(policy().spec());
    if (bonus_tracker_) archive("bonus", *bonus_tracker_);
  }

 private:
  Options with_defaults(const Options& given, const EnvSpec& spec, int ranks) const {
    Options options = Source::with_defaults(checked(given), spec);
    if (defaults_ != nullptr) defaults_(options, spec, ranks);
    if (options.sharing_k && options.sharing->mode != Sharing::selective)
      fail("option 'sharing_k' is for selective sharing, which is not chosen");
    return options;
  }

  std::unique_ptr<LearnerContext> make_context(const EnvSpec& spec,
                                               const NetworkFactory& factory) const {
    Rng rng(options_.seed);
    auto made = std::make_unique<PolicyType>(spec, narrow<typename PolicyType::Options>(options_),
                                             rng, factory);
    const auto augmentation = Augmentation::of(options_, *made);
    const Json given = to_json(given_);
    return std::make_unique<LearnerContext>(
        LearnerContext{.policy = std::move(made),
                       .pool = std::make_shared<ThreadPool>(options_.threads),
                       .rng = rng,
                       .rewards = {spec.rows(), options_.gamma},
                       .diagnosis = {spec, options_.diagnose},
                       .optimizer = OptimizerSettings::of(options_),
                       .augmentation = augmentation,
                       .warnings = unused_options(given, to_json(Options()), given)});
  }

  void configure(const Options& options) {
    const auto augmentation = Augmentation::of(options, policy());
    if (augmentation.symmetries && !source_.keeps_observations())
      fail("'use_symmetries' can be turned on only when a file is loaded");
    source_.configure(Source::Settings::of(options));
    context_->augmentation = augmentation;
    context_->rewards.set_gamma(options.gamma);
    context_->optimizer = OptimizerSettings::of(options);
    for (const auto& optimizers : optimizers_) optimizers->configure();
    if (options.diagnose != options_.diagnose)
      context_->diagnosis = {policy().spec(), options.diagnose};
    seats_.set_options(narrow<PoolOptions>(options));
    if (seps_) seps_->set_options(narrow<SepsOptions>(options));
    options_ = options;
  }

  const Actions& decide(const Batch& batch, const Behavior* behavior) {
    check(batch, clock().is_at(batch), "act");
    catch_up();
    const auto rows = seats_.play(batch, policy(), steps(), context_->rng, actions_);
    for (const int row : rows) {
      if (source_.collector().is_open(row) && !batch.is_first(row))
        fail("act was called twice, with no observe of the step between ({})", batch.where(row));
    }
    policy().features().check(batch, rows);
    if (!source_.fixes_normalizers())
      policy().features().track(batch, rows, context_->occasion(batch));
    source_.act(batch, rows, actions_, behavior);
    clock().stand_at(batch);

    for (const int row : rows) {
      if (batch.is_first(row)) context_->rewards.begin_episode(row);
    }
    context_->diagnosis.on_act(batch, rows, actions_);
    if (bonus_tracker_) bonus_tracker_->on_act(batch, rows, actions_);
    if (is_gathering()) seps_->record_actions(batch, rows, actions_);
    return actions_;
  }

  void take_step(const Batch& batch, bool may_train) {
    if (clock().is_at(batch)) fail("observe was given a batch that it or act has seen: step first");
    check(batch, clock().knows(batch), "observe");
    if (const auto mean = reward_bonus_
                              ? bonus_tracker_->pay(reward_bonus_, batch, source_.collector())
                              : std::nullopt)
      report("reward_bonus", *mean);
    source_.observe(batch);
    if (is_gathering()) seps_->record_step(batch, context_->rng);
    const std::int64_t before = steps();
    count_steps(processes_.steps_of(batch));
    clock().stand_at(batch);
    context_->rewards.track(source_.collector().earnings(), context_->occasion(batch));
    context_->diagnosis.on_step(batch);

    const bool is_frozen = options_.sharing_freeze && is_gathering() && seps_->is_pending();
    if (const auto due = source_.updates_due({.batch = batch,
                                              .steps_before = before,
                                              .may_train = may_train && !is_frozen,
                                              .total = total()})) {
      updates_due_ += *due;
      must_regroup_ = seps_ && seps_->is_due(steps());
    }
    catch_up();
    if (batch.serial() % 16 == 0) diagnose(/*is_ending=*/false);
  }

  /// Open transitions must not be spliced onto episodes that they have no part in.
  void check(const Batch& batch, bool follows, std::string_view call) {
    policy().check_batch(batch);
    policy().spec().check_trains_on(batch.spec());
    if (follows || steps() == 0 || batch.is_fresh()) return;
    fail(
        "{} was given a batch that does not follow the last one that the learner saw: observe "
        "every step, or else start new episodes",
        call);
  }

  Total total() {
    return [this](std::int64_t count) { return processes_.meet(*context_, count); };
  }

  void count_steps(std::int64_t count) {
    clock().advance(count);
    context_->steps = steps();
  }

  /// Takes one from `due`, unless it is interrupted.
  void run_update(std::int64_t& due) {
    if (!std::exchange(has_checked_precision_, true)) context_->check_precision(options_.precision);
    try {
      source_.begin_update();
      update();
    } catch (const NumericError&) {  // the same data would only fail again
      for (const auto& optimizers : optimizers_) optimizers->clear_gradients();
      context_->metrics = {};
      --due;
      source_.end_update();
      throw;
    } catch (...) {
      for (const auto& optimizers : optimizers_) optimizers->clear_gradients();
      throw;
    }
    --due;
    NamedNumbers& numbers = record_update();
    context_->metrics.move_to(numbers);
    source_.report(numbers, own_histograms());
    if (const auto score = seats_.pool_score()) numbers["pool_score"] = *score;
    source_.end_update();
  }

  void diagnose(bool is_ending) {
    context_->diagnosis.check_rewards(context_->rewards.only_reward(), is_ending);
    if (source_.needs_whole_episodes()) context_->diagnosis.check_episodes_end(is_ending);
    give_warnings(is_ending);
  }

  bool is_gathering() const { return seps_ && seps_->is_gathering(steps()); }

  void regroup() {
    try {
      if (regroup_agents(*context_, *seps_, options_.sharing_restart)) follow_policy();
    } catch (const NumericError&) {  // the same data would only fail again
      must_regroup_ = false;
      throw;
    }
    must_regroup_ = false;
  }

  void follow_policy() {
    for (const auto& optimizers : optimizers_) optimizers->restart();
    source_.follow_policy();
    updates_due_ = 0;
  }

  void on_policy_replaced() final {
    follow_policy();
    if constexpr (ReplaySource<Source>) source_.take_as_trained();
    context_->rewards.restart(policy().reward_scale());
    must_regroup_ = false;
  }

  void on_new_run() final {
    context_->steps = 0;
    context_->metrics = {};
    context_->diagnosis = {policy().spec(), options_.diagnose};
    source_.restart();
    seats_.restart();
    if (seps_) seps_->restart(policy().embeddings().rows() > 0);
  }

  std::string name_;
  Defaults defaults_;
  Options given_;
  Options options_;
  std::unique_ptr<LearnerContext> context_;
  Source source_;
  std::vector<std::shared_ptr<Optimizers>> optimizers_;
  Seats seats_;
  std::optional<SelectiveSharing> seps_;
  Processes processes_;
  RewardBonus reward_bonus_;
  std::optional<BonusTracker> bonus_tracker_;
  Actions actions_;
  std::int64_t updates_due_ = 0;
  bool must_regroup_ = false;
  bool has_checked_precision_ = false;
};

}  // namespace canter
