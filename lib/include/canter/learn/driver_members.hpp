#pragma once

#include "canter/learn/driver.hpp"

// Outside their class these are not inline, so a program that uses a built-in learner does not
// compile them again.
namespace canter {

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
Driver<OptionsType, PolicyType, Source>::~Driver() = default;
template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
Driver<OptionsType, PolicyType, Source>::Driver(Driver&& other) noexcept = default;
template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
Driver<OptionsType, PolicyType, Source>& Driver<OptionsType, PolicyType, Source>::operator=(
    Driver&& other) noexcept = default;

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::set_options(const Json& changes) {
  const auto given = from_json<Options>(with_changes(to_json(given_), changes));
  const Options options = with_defaults(given, policy().spec(), context_->n_ranks());
  check_changes(to_json(options_), to_json(options), policy().describe()["options"],
                /*is_under_way=*/true);
  if (options.threads != options_.threads || options.precision != options_.precision)
    fail("'{}' can change only when a file is loaded",
         options.threads != options_.threads ? "threads" : "precision");
  if ((options.average_weights > 0) != average_.has_value())
    fail("'average_weights' can be turned on or off only when a file is loaded");
  configure(options);
  const Json all = to_json(given_ = given);
  for (const std::string& unused : unused_options(all, to_json(Options()), changes)) warn(unused);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::set_extra_loss(ExtraLoss loss) {
  if (loss && !context_->extra_loss && !source_.keeps_observations()) catch_up();
  std::swap(context_->extra_loss, loss);
  try {
    source_.configure(Source::Settings::of(options_));
  } catch (...) {
    context_->extra_loss = std::move(loss);
    throw;
  }
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
Json Driver<OptionsType, PolicyType, Source>::describe() const {
  return {{"name", name_}, {"options", to_json(options_)}, {"given", to_json(given_)}};
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
bool Driver<OptionsType, PolicyType, Source>::observe_in_haste(const Batch& batch) {
  take_step(batch, /*may_train=*/!ReplaySource<Source>);
  return ReplaySource<Source>;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::catch_up() {
  context_->heartbeat = &heartbeat_function();
  while (is_pretraining()) pretrain();
  while (updates_due_ > 0) {
    run_update(updates_due_);
    if (updates_due_ > 0) context_->allow_interruption();
  }
  if (must_regroup_) regroup();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::pretrain() {
  context_->heartbeat = &heartbeat_function();
  processes_.meet(*context_, 0);
  if (updates() == 0 && context_->optimizer.learning_rate(0) == 0)
    warn("pretraining has the learning_rate of step 0, which is 0, so it will learn nothing");
  for (std::int64_t at_a_time = 100; at_a_time > 0 && is_pretraining();) run_update(at_a_time);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
const NamedNumbers& Driver<OptionsType, PolicyType, Source>::update_from(
    std::span<const Trajectory> trajectories) {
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
  // Others play `policy()` to gather these, and an on-policy update must start from what played.
  if (average_ && !ReplaySource<Source>) average_->restart();
  Index decisions = 0;
  for (const Trajectory& episode : trajectories) {
    policy().features().track(episode);
    decisions += episode.steps();
  }
  count_steps(ceil_div(total()(decisions), policy().spec().agents_per_step()));
  give_warnings();
  return metrics();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::on_trained() {
  diagnose(/*is_ending=*/true);
  if (updates() > 0 || steps() == 0) return;
  std::string needs = source_.first_update_needs();
  if (seps_ && options_.sharing_freeze)
    needs += fmt::format(", after a sharing_warmup of {} steps", options_.sharing_warmup);
  context_->diagnosis.on_no_update(steps(), needs);
  give_warnings();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::join(const std::shared_ptr<Communicator>& ranks) {
  const Options options = with_defaults(given_, policy().spec(), ranks->size());
  Json shared = to_json(options);
  for (const char* own : {"seed", "threads", "diagnose"}) shared.erase(own);
  take_loaded_weights();
  processes_.join(*context_, ranks,
                  fmt::format("{} {} {} {}", name_, steps(), updates(), shared.dump()),
                  ranks->rank() == resumed_rank());
  if (average_) average_->join(*ranks);
  configure(options);
  if (steps() == 0 && updates() == 0) follow_policy();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
Driver<OptionsType, PolicyType, Source>::Driver(std::string_view name, const EnvSpec& spec,
                                                const Options& given, const NetworkFactory& factory,
                                                Defaults defaults)
    : name_(name),
      defaults_(defaults),
      given_(given),
      options_(with_defaults(given, spec, 1)),
      context_(make_context(spec, factory)),
      source_(*context_, Source::Settings::of(options_)),
      seats_(spec, narrow<PoolOptions>(options_)),
      bonuses_(*context_, Bonuses::Settings::of(options_)),
      actions_(spec) {
  if (options_.average_weights > 0) average_.emplace(trained_policy(), options_.threads);
  if (options_.sharing->mode == Sharing::selective)
    seps_.emplace(spec, narrow<SepsOptions>(options_));
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::persist_training(const Archive& archive) {
  context_->steps = steps();
  take_loaded_weights();
  if ((average_ || archive.is_loading()) && archive.has("trained/groups"))
    archive("trained", trained_policy());
  if (average_ && archive.has("average/updates")) archive("average", *average_);
  archive("rng", context_->rng);
  archive("rewards", context_->rewards);
  if (archive.has("metrics/sums/names")) archive("metrics", context_->metrics);
  for (const auto& optimizers : optimizers_) optimizers->persist(archive);
  archive.count("updates_due", updates_due_);
  if (!source_.persist(archive)) updates_due_ = 0;
  seats_.persist(archive["seats"], trained_policy());
  archive("must_regroup", must_regroup_);
  archive.check(!must_regroup_ || seps_, "must_regroup");
  if (seps_) archive("seps", *seps_);
  bonuses_.persist(archive);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
typename Driver<OptionsType, PolicyType, Source>::Options
Driver<OptionsType, PolicyType, Source>::with_defaults(const Options& given, const EnvSpec& spec,
                                                       int ranks) const {
  Options options = checked(given);
  if (defaults_ != nullptr) defaults_(options, spec, ranks);
  options = Source::with_defaults(options, spec);
  unless_set(options.average_weights, 0);
  if (options.sharing_k && options.sharing->mode != Sharing::selective)
    fail("option 'sharing_k' is for selective sharing, which is not chosen");
  return options;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
std::unique_ptr<LearnerContext> Driver<OptionsType, PolicyType, Source>::make_context(
    const EnvSpec& spec, const NetworkFactory& factory) const {
  Rng rng(options_.seed);
  auto made = std::make_unique<PolicyType>(spec, narrow<typename PolicyType::Options>(options_),
                                           rng, factory);
  const auto augmentation = Augmentation::of(options_, *made);
  const Json given = to_json(given_);
  return std::make_unique<LearnerContext>(
      LearnerContext{.policy = std::move(made),
                     .pool = std::make_shared<ThreadPool>(options_.threads),
                     .rng = rng,
                     .rewards = {spec.rows(), Discount::of(options_)},
                     .diagnosis = {spec, options_.diagnose},
                     .optimizer = OptimizerSettings::of(options_),
                     .augmentation = augmentation,
                     .warnings = unused_options(given, to_json(Options()), given)});
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::configure(const Options& options) {
  const auto augmentation = Augmentation::of(options, policy());
  if (augmentation.symmetries && !source_.keeps_observations())
    fail("'use_symmetries' can be turned on only when a file is loaded");
  source_.configure(Source::Settings::of(options));
  if (average_) average_->policy().set_epsilon(exploration().epsilon.lowest());
  context_->augmentation = augmentation;
  context_->rewards.set_discount(Discount::of(options));
  bonuses_.configure(Bonuses::Settings::of(options));
  context_->optimizer = OptimizerSettings::of(options);
  for (const auto& optimizers : optimizers_) optimizers->configure();
  if (options.diagnose != options_.diagnose)
    context_->diagnosis = {policy().spec(), options.diagnose};
  seats_.set_options(narrow<PoolOptions>(options));
  if (seps_) seps_->set_options(narrow<SepsOptions>(options));
  options_ = options;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
const Actions& Driver<OptionsType, PolicyType, Source>::decide(const Batch& batch,
                                                               const Behavior* behavior) {
  check(batch, clock().is_at(batch), "act");
  take_loaded_weights();
  catch_up();
  const auto rows = seats_.play(batch, trained_policy(), steps(), context_->rng, actions_);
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
  bonuses_.on_act(batch, rows, actions_);
  if (is_gathering()) seps_->record_actions(batch, rows, actions_);
  return actions_;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::take_step(const Batch& batch, bool may_train) {
  if (clock().is_at(batch)) fail("observe was given a batch that it or act has seen: step first");
  check(batch, clock().knows(batch), "observe");
  if (const auto factor = bonuses_.pay(batch, source_.collector())) source_.scale_rewards(*factor);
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
    bonuses_.become_curious_if_due();
  }
  catch_up();
  if (batch.serial() % 16 == 0) diagnose(/*is_ending=*/false);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::check(const Batch& batch, bool follows,
                                                    std::string_view call) {
  policy().check_batch(batch);
  policy().spec().check_trains_on(batch.spec());
  if (follows || steps() == 0 || batch.is_fresh()) return;
  fail(
      "{} was given a batch that does not follow the last one that the learner saw: observe "
      "every step, or else start new episodes",
      call);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::count_steps(std::int64_t count) {
  clock().advance(count);
  context_->steps = steps();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::run_update(std::int64_t& due) {
  if (!std::exchange(has_checked_precision_, true)) context_->check_precision(options_.precision);
  take_loaded_weights();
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
  if (average_) average_->add(*options_.average_weights);
  bonuses_.repeat_reports(metrics());
  NamedNumbers& numbers = record_update();
  context_->metrics.move_to(numbers);
  source_.report(numbers, own_histograms());
  if (Discount::of(options_).may_rise()) numbers["gamma"] = context_->rewards.gamma();
  if (const auto score = seats_.pool_score()) numbers["pool_score"] = *score;
  source_.end_update();
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::diagnose(bool is_ending) {
  context_->diagnosis.check_rewards(context_->rewards.only_reward(), is_ending);
  if (source_.needs_whole_episodes()) context_->diagnosis.check_episodes_end(is_ending);
  give_warnings(is_ending);
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::regroup() {
  try {
    if (regroup_agents(*context_, *seps_, options_.sharing_restart)) follow_policy();
    if (average_) average_->policy().set_embeddings(trained_policy().embeddings());
  } catch (const NumericError&) {  // the same data would only fail again
    must_regroup_ = false;
    throw;
  }
  must_regroup_ = false;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::follow_policy() {
  for (const auto& optimizers : optimizers_) optimizers->restart();
  source_.follow_policy();
  if (average_) average_->restart();
  updates_due_ = 0;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::on_policy_replaced() {
  if (average_) average_->pass_on();
  follow_policy();
  if constexpr (ReplaySource<Source>) source_.take_as_trained();
  context_->rewards.restart(policy().reward_scale());
  must_regroup_ = false;
}

template <class OptionsType, std::derived_from<NeuralPolicy> PolicyType, MinibatchSource Source>
void Driver<OptionsType, PolicyType, Source>::on_new_run() {
  context_->steps = 0;
  context_->metrics = {};
  bonuses_.forget_curiosity();
  context_->diagnosis = {policy().spec(), options_.diagnose};
  source_.restart();
  seats_.restart();
  if (seps_) seps_->restart(policy().embeddings().rows() > 0);
}

}  // namespace canter
