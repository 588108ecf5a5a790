#include "canter/learn/replay.hpp"

#include "canter/core/on_exit.hpp"

namespace canter {
namespace {

[[noreturn]] void fail_without_observations() {
  fail(
      "an extra loss reads observations, but this replay buffer has only a frozen encoder's "
      "features: give the loss when the learner is made");
}

Hindsight hindsight_for(const NeuralPolicy& policy) {
  if (policy.networks(0).form.memory > 0 || policy.features().has_context())
    fail("hindsight cannot change the goal in {}",
         policy.features().has_context() ? "what a central_critic reads" : "a memory over steps");
  return Hindsight(policy.spec());
}

}  // namespace

Replay::Replay(LearnerContext& context, const Settings& settings)
    : context_(&context),
      settings_(settings),
      frozen_(features_if(true)),
      hindsight_(settings.hindsight ? std::optional(hindsight_for(*context.policy)) : std::nullopt),
      store_(make_store(frozen_, settings.buffer_size)),
      scenes_(make_scenes()),
      best_(context.policy->spec()) {
  choose_buffer();
  follow_policy();
}

std::optional<FrozenFeatures> Replay::features_if(bool wanted) const {
  const bool needs_observations = settings_.hindsight || context_->policy->features().has_context();
  if (!wanted || needs_observations || !FrozenFeatures::suit(*context_->policy))
    return std::nullopt;
  return FrozenFeatures(*context_->policy);
}

TransitionStore Replay::make_store(const std::optional<FrozenFeatures>& features,
                                   int capacity) const {
  return {features ? features->spec() : context_->policy->spec(), capacity, memory_size(),
          hindsight_.has_value()};
}

std::optional<Scenes> Replay::make_scenes() const {
  if (!context_->policy->features().has_context()) return std::nullopt;
  return Scenes(context_->policy->spec(), settings_.buffer_size);
}

void Replay::check_has_no_scenes(std::string_view wanted) const {
  if (scenes_) fail("a central_critic needs more than {} hold", wanted);
}

StandIn Replay::stand_in() const { return frozen_ ? StandIn(std::cref(*frozen_)) : nullptr; }

void Replay::add_whole(const Trajectory& trajectory, TransitionStore& store, ReplayBuffer& buffer) {
  frozen_ ? store.add_demonstration(frozen_->encoded(trajectory), buffer)
          : store.add_demonstration(trajectory, buffer);
}

void Replay::follow_policy() {
  context_->policy->set_epsilon(settings_.exploration.lowest());
  if (!frozen_) return;
  frozen_.emplace(*context_->policy);
  const std::int64_t now = FrozenFeatures::checksum(*context_->policy);
  if (std::exchange(encoders_, now) != now && store_.size() > 0) {
    context_->warnings.emplace_back(
        "the frozen encoder's weights have changed, but the replay buffer still holds the features "
        "that the old ones gave");
  }
}

void Replay::choose_buffer() {
  if (settings_.prioritized) {
    buffer_ = std::make_shared<PrioritizedReplay>(PrioritizedReplay::Options());
  } else {
    buffer_ = std::make_shared<UniformReplay>(settings_.demo_share);
  }
  store_.fill(*buffer_);
}

void Replay::configure(const Settings& settings) {
  if (has_own_buffer_ && settings.prioritized)
    fail("option 'prioritized' has no effect on a buffer of your own");
  if (frozen_ && context_->extra_loss) {
    if (store_.size() > 0) fail_without_observations();
    store_ = make_store(frozen_ = features_if(false), settings.buffer_size);
  }
  const Settings old = std::exchange(settings_, settings);
  if (!has_own_buffer_ &&
      (old.prioritized != settings.prioritized || old.demo_share != settings.demo_share))
    choose_buffer();
  context_->policy->set_epsilon(settings_.exploration.lowest());
}

void Replay::set_buffer(std::shared_ptr<ReplayBuffer> buffer) {
  if (!buffer) fail("the replay buffer is missing");
  if (settings_.prioritized) fail("option 'prioritized' has no effect on a buffer of your own");
  store_.fill(*buffer);
  buffer_ = std::move(buffer);
  has_own_buffer_ = true;
}

void Replay::set_goal_reward(GoalRewards rewards) {
  if (!hindsight_) fail("a reward for goals has no effect without option 'hindsight'");
  hindsight_->set_rewards(std::move(rewards));
}

void Replay::add_demonstrations(const Demonstrations& demonstrations) {
  check_has_no_scenes("demonstrations");
  store_.check_takes_demonstrations();
  for (const Trajectory& episode : demonstrations.episodes()) {
    context_->rewards.track(episode);
    best_.add_demonstration(episode);
    Features& features = context_->policy->features();
    features.track(episode);
    for (Index step = 0; hindsight_ && step < episode.steps(); ++step) {
      features.track(episode.agent,
                     hindsight_->fulfilled(episode.agent, episode.observation(step)));
      features.refresh({.step = static_cast<double>(step)});
    }
  }
  // Only now, so that features are of observations that are normalised alike.
  for (const Trajectory& episode : demonstrations.episodes()) add_whole(episode, store_, *buffer_);
}

void Replay::act(const Batch& batch, std::span<const int> rows, Actions& actions,
                 const Behavior* behavior) {
  NeuralPolicy& policy = *context_->policy;
  if (context_->steps == 0 && settings_.expects_demonstrations && store_.demonstrations() == 0 &&
      !starts_trained_)
    context_->warnings.emplace_back("there are no demonstrations to pretrain on or to clone");
  if (hindsight_) {  // the desired goal's normaliser must suit those that are achieved too
    hindsight_->check_has_rewards();
    for (const int row : rows) {
      const int agent = batch.layout()[row].agent;
      policy.features().track(agent, hindsight_->fulfilled(agent, batch.observation(row)));
    }
    policy.features().refresh(context_->occasion(batch));
  }
  for (const int row : memory_size() > 0 ? rows : rows.first(0))
    std::ranges::copy(memory_.recall(batch, row, memory_size()), store_.open_memory(row).begin());
  if (frozen_) frozen_->act(batch, rows);

  const Decisions decisions{.batch = batch, .rows = rows, .rng = context_->rng, .memory = &memory_};
  if (context_->steps < exploration().random_steps) {
    RandomPolicy().act(decisions, actions);
  } else if (behavior == nullptr || memory_size() > 0) {  // a memory must see every observation
    policy.explore(decisions, settings_.exploration(context_->steps), actions, stand_in());
  }
  for (const int row : behavior != nullptr ? rows : rows.first(0))
    actions.copy(row, behavior->actions[row]);
  store_.act(batch, rows, actions, stand_in());
  if (scenes_) scenes_->act(batch, rows, actions, store_);
  for (const int row : rows) {
    if (batch.is_first(row)) best_.begin_episode(row);
  }
}

void Replay::observe(const Batch& batch) {
  if (frozen_) frozen_->observe(batch, [&](int row) { return collector().is_open(row); });
  if (scenes_) scenes_->check(batch, collector());
  if (hindsight_) check_goal_rewards(batch);
  if (hindsight_) check_goal_endings(batch);
  store_.observe(batch, *buffer_, stand_in());
  if (scenes_) scenes_->observe(batch, collector().earnings(), store_);
  for (const Earning& earned : collector().earnings()) {
    if (best_.ends_one(earned, settings_.self_imitation))
      store_.imitate_episode(earned.row, *buffer_);
  }
}

/// A wrapper that changes rewards leaves those of hindsight as they were.
void Replay::check_goal_rewards(const Batch& batch) {
  for (int row = 0; row < batch.rows() && goal_rewards_to_check_ > 0; ++row) {
    if (!collector().closes(batch, row) || batch.spec().turn_based) continue;
    const Moment moment = batch.ended(row) ? Moment::final : Moment::current;
    batch.check(row, moment);
    const double real = batch.exact_reward(row);
    const double computed =
        hindsight_->outcome_for(batch.layout()[row].agent, batch.observation(row, moment)).reward;
    --goal_rewards_to_check_;
    if (!(std::abs(real - computed) > 1e-3 * (std::abs(real) + std::abs(computed)))) continue;
    goal_rewards_to_check_ = 0;
    context_->warnings.push_back(
        fmt::format("a step earned {:g}, but compute_reward gives {:g} for its goals, so hindsight "
                    "will mix two "
                    "kinds of reward: leave out what changes them, such as a wrapper ({})",
                    real, computed, batch.where(row)));
  }
}

/// An episode that ends at its own goal must end at one in hindsight too, or its values run on.
void Replay::check_goal_endings(const Batch& batch) {
  for (int row = 0; row < batch.rows() && goal_endings_to_check_ > 0; ++row) {
    if (!collector().is_open(row) || !batch.terminated(row)) continue;
    batch.check(row, Moment::final);
    const int agent = batch.layout()[row].agent;
    const Observation last = batch.observation(row, Moment::final);
    const Outcome own = hindsight_->outcome_for(agent, last);
    const Outcome met = hindsight_->outcome_for(agent, hindsight_->fulfilled(agent, last));
    if (own.reward != met.reward) continue;  // it ended for another reason
    goal_endings_to_check_ = own.terminated ? goal_endings_to_check_ - 1 : 0;
    if (own.terminated) continue;
    context_->warnings.push_back(fmt::format(
        "an episode ended at its goal, but in hindsight it would go on and earn more: add "
        "compute_terminated, or have the goal's reward say that it terminated ({})",
        batch.where(row)));
  }
}

std::optional<std::int64_t> Replay::updates_due(const StepTaken& step) {
  const std::int64_t rounds =
      context_->steps / settings_.train_freq - step.steps_before / settings_.train_freq;
  if (rounds == 0) return 0;
  const bool is_short = store_.size() - store_.demonstrations() <
                        std::min<Index>(batch_size(), settings_.buffer_size);
  const bool all_have_enough = step.total(is_short ? 1 : 0) == 0;
  return all_have_enough && step.may_train && context_->steps > settings_.learning_starts
             ? rounds * settings_.gradient_steps
             : 0;
}

void Replay::refresh_units() {
  NeuralPolicy& policy = *context_->policy;
  if (hindsight_) context_->rewards.forgo_baseline();
  RewardScale scale = policy.normalizes_rewards() ? context_->rewards.scale() : RewardScale();
  // Where rewards are rare the running return is small, but the values near them are not.
  const double typical = scale.typical_reward;
  const double least = scale.count * typical * typical;
  // An actor follows small differences between values, which a larger unit would bury in noise.
  scale.sum_of_squares = settings_.has_actor ? least : std::max(scale.sum_of_squares, least);
  policy.set_reward_scale(scale);
  minibatch_.rewards = context_->rewards.filter(scale, typical);
  minibatch_.output_scale = static_cast<float>(scale.unit() / typical);
  if (!settings_.prioritized) return;
  static_cast<PrioritizedReplay&>(*buffer_).set_options(
      {.alpha = settings_.priority_alpha,
       .beta = settings_.priority_beta,
       .epsilon = settings_.priority_epsilon.in(typical),
       .demo_epsilon = settings_.demo_priority_epsilon.in(typical)});
}

void Replay::begin_update() {
  context_->allow_interruption();
  refresh_units();
  ReplayMinibatch& batch = minibatch_;
  batch.store = outside_ != nullptr ? &outside_->store : &store_;
  batch.imitable = outside_ != nullptr            ? 0
                   : settings_.self_imitation > 0 ? store_.size()
                                                  : store_.demonstrations();
  batch.hindsight = hindsight_ ? &*hindsight_ : nullptr;
  batch.scenes = scenes_ ? &*scenes_ : nullptr;
  batch.has_features = frozen_.has_value();
  batch.gamma = settings_.gamma;
  batch.longest_return = settings_.n_steps;

  const Index draws = ceil_div(batch_size(), memory_size() > 0 ? settings_.sequence_length : 1);
  batch.slots.assign(draws, -1);
  batch.weights.assign(draws, 1);
  batch.errors.assign(draws, 0);
  drawn_ = context_->rng;
  buffer().sample(
      {.rng = drawn_, .steps = context_->steps, .slots = batch.slots, .weights = batch.weights});
  batch.augmentation = context_->augmentation;
  if (batch.augmentation.is_on()) batch.augmentation.seed = drawn_();

  for (const int slot : batch.slots) {
    if (slot < 0 || slot >= batch.store->size())
      fail("the replay buffer drew slot {}, but there are {}", slot, batch.store->size());
  }
  if (hindsight_) {
    const auto count = static_cast<float>(settings_.n_sampled_goal);
    hindsight_->relabel(*batch.store, batch.slots,
                        {.choice = *settings_.hindsight,
                         .share = count / (count + 1),
                         .n_steps = settings_.n_steps},
                        drawn_);
  }
  batch.arrange(*context_->policy, settings_.sequence_length, settings_.burn_in, drawn_);
  batch.seed = Rng(drawn_)();
}

void Replay::report_critics(double loss, double q) {
  context_->metrics.add("critic_loss", loss * unit() * unit());
  context_->metrics.add("mean_q", q * unit() + context_->policy->reward_scale().baseline_value);
}

void Replay::report_actor(double loss, double cloning) {
  context_->metrics.add("actor_loss",
                        loss * unit() - context_->policy->reward_scale().baseline_value);
  if (cloning > 0)
    context_->metrics.add("cloning_loss", cloning * static_cast<double>(minibatch_.rows) /
                                              static_cast<double>(minibatch_.demonstration_rows));
}

void Replay::report(NamedNumbers& metrics, Learner::Histograms& /*histograms*/) {
  if (!settings_.has_actor) metrics["epsilon"] = settings_.exploration(context_->steps);
  const RewardScale& scale = context_->policy->reward_scale();
  if (const auto q = metrics.find("mean_q"))
    context_->diagnosis.check_values(std::abs(*q - scale.baseline_value),
                                     context_->rewards.largest_return(), scale.unit());
}

void Replay::end_update() {
  context_->rng = drawn_;
  if (outside_ == nullptr && is_pretraining()) ++pretrained_;
  if (!context_->has_stepped) return;
  if (hindsight_) context_->rewards.track_imagined(hindsight_->outcomes());
  for (float& error : minibatch_.errors) error *= has_own_buffer_ ? static_cast<float>(unit()) : 1;
  buffer().update_priorities(minibatch_.slots, minibatch_.errors);
}

std::string Replay::first_update_needs() const {
  return fmt::format("learning_starts, which is {}, and for a batch_size of {} transitions",
                     settings_.learning_starts, batch_size());
}

void Replay::train_on(std::span<const Trajectory> trajectories, const Total& total,
                      const std::function<void()>& update) {
  check_has_no_scenes("trajectories");
  // A store's permanent part takes whole trajectories. They are not imitated, so they are mere
  // experience.
  Outside outside{.store = make_store(frozen_, 1)};
  for (const Trajectory& trajectory : trajectories) {
    context_->allow_interruption();
    add_whole(trajectory, outside.store, outside.buffer);
  }
  for (const Trajectory& trajectory : trajectories) context_->rewards.track(trajectory);
  total(0);
  const OnExit put_back([&] { outside_ = nullptr; });
  outside_ = &outside;
  for (int i = 0; i < settings_.gradient_steps; ++i) update();
}

void Replay::restart() {
  pretrained_ = 0;
  memory_.clear();
  store_.forget_experience();
  scenes_ = make_scenes();
  best_.forget_experience();
  store_.fill(*buffer_);
}

bool Replay::persist(const Archive& parent) {
  const Archive archive = parent["replay"];
  archive.count("pretrained", pretrained_);
  if (archive.is_loading()) {
    starts_trained_ = false;
    context_->policy->set_epsilon(settings_.exploration.lowest());  // and not the file's
  }
  if (settings_.has_actor) archive.optional("starts_trained", starts_trained_);
  if (archive.has("memory/sizes")) archive("memory", memory_);
  bool had_own_buffer = has_own_buffer_;
  archive("has_own_buffer", had_own_buffer);
  if (had_own_buffer && !has_own_buffer_)
    fail("the run has a replay buffer of your own: make the learner, set_buffer, and then resume");
  if (archive.is_loading()) {  // apart, so that a bad file leaves no half of one
    std::optional<FrozenFeatures> features = features_if(archive.has("encoders"));
    if (archive.has("encoders") && !features)
      fail(
          "the run's replay buffer holds the features of a frozen encoder, so freeze this one too");
    if (features && context_->extra_loss) fail_without_observations();
    TransitionStore loaded = make_store(features, settings_.buffer_size);
    loaded.persist(archive);
    std::optional<Scenes> scenes = make_scenes();
    if (scenes) scenes->persist(archive["scenes"], loaded);
    scenes_ = std::move(scenes);
    frozen_ = std::move(features);
    store_ = std::move(loaded);
    store_.fill(*buffer_);
  } else {
    store_.persist(archive);
    if (scenes_) scenes_->persist(archive["scenes"], store_);
  }
  if (archive.has("best_episodes/returns")) archive("best_episodes", best_);
  if (frozen_) archive("encoders", encoders_);
  if (frozen_ && archive.has_rows("features/is_known", context_->policy->spec().rows()))
    archive("features", *frozen_);
  // A run may turn to priorities, which then start equal.
  if (has_own_buffer_ || archive.has("buffer/priorities")) archive("buffer", *buffer_);
  return true;
}

}  // namespace canter
