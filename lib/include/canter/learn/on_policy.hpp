#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/learn/experience.hpp"
#include "canter/learn/learner.hpp"
#include "canter/learn/reward_normalizer.hpp"
#include "canter/learn/seps.hpp"
#include "canter/learn/trainer.hpp"
#include "canter/policy/actor_critic.hpp"

namespace canter {

enum class Returns : std::uint8_t { gae, monte_carlo };
constexpr std::array<std::string_view, 2> choices(Returns /*tag*/) {
  return {"gae", "monte_carlo"};
}

// The options that A2C and PPO have in common, after their own.
// clang-format off
#define CANTER_ON_POLICY_OPTIONS(option)                                                           \
  option(std::optional<Schedule>, ent_coef, std::nullopt, at_least(0),                             \
         "The weight of the entropy bonus. By default 0; 0.01 for images; 0.2 for turns.")         \
  option(float, vf_coef, 0.5F, at_least(0), "The weight of the value loss.")                       \
  option(std::optional<float>, max_grad_norm, 0.5F, positive,                                      \
         "Clips the gradient to this norm, over all networks together.")                           \
  option(std::optional<Schedule>, critic_learning_rate, std::nullopt, at_least(0),                 \
         "The critic's step size, if it is not `learning_rate`.")                                  \
  option(float, optimizer_eps, 1e-5F, positive, "The epsilon of Adam or RMSprop.")                 \
  option(Returns, returns, Returns::gae, any_value,                                                \
         "`monte_carlo` waits for whole episodes, and has no use for `gae_lambda`.")               \
  option(std::optional<int>, n_episodes, std::nullopt, at_least(1),                                \
         "Updates after this many whole episodes, in place of `n_steps`. With Monte Carlo "        \
         "returns it is the number of environments by default.")                                   \
  option(bool, update_at_episode_end, false, any_value,                                            \
         "Also updates whenever an episode ends, on the steps since the last update.")             \
  option(int, sequence_length, 32, at_least(1),                                                    \
         "With memory over steps, the most decisions that a gradient flows back through.")         \
  option(bool, normalize_rewards, true, any_value,                                                 \
         "Divides rewards by a running estimate of the size of a return.")                         \
  CANTER_ACTOR_CRITIC_OPTIONS(option)                                                              \
  CANTER_SEPS_OPTIONS(option)                                                                      \
  CANTER_POOL_OPTIONS(option)                                                                      \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the weights, the actions and the shuffling.")  \
  option(int, threads, 1, between(1, ThreadPool::max_threads),                                     \
         "The threads to compute with. The same seed, threads and CPU give the same weights.")
// clang-format on

/// What A2C and PPO share: gather a rollout, estimate its advantages, and call `update`.
template <class OptionsType>
class OnPolicy : public Learner {
 public:
  using Options = OptionsType;

  /// With the defaults that depend on the environment filled in.
  const Options& options() const { return options_; }
  ActorCritic& policy() final { return *policy_; }
  Seats& seats() final { return seats_; }
  std::shared_ptr<ThreadPool> threads() const final { return pool_; }
  /// The environment steps observed so far, which is what schedules follow.
  std::int64_t steps() const { return steps_; }

  const Actions& act(const Batch& batch) final {
    check(batch);
    catch_up();
    const auto rows = seats_.play(batch, *policy_, steps_, rng_, actions_);
    experience_.act(batch, rows, rng_, actions_);
    if (is_gathering()) seps_->record_actions(batch, rows, actions_);
    return actions_;
  }

  void observe(const Batch& batch) final {
    check(batch);
    experience_.observe(batch, [&](const Transition& closed) { rewards_.track(closed); });
    if (is_gathering()) seps_->record_step(batch, rng_);
    steps_ += batch.steps();
    if (!advance_to_update(batch)) return;
    begin_update(batch);
    catch_up();
  }

  /// The rollout under way is left as it is. If it is interrupted, the steps taken so far stand.
  const NamedNumbers& update_from(std::span<const Trajectory> trajectories) final {
    if (options_.central_critic) fail("a central critic needs more than trajectories hold");
    check_trajectories(trajectories, policy_->spec());
    catch_up();
    Experience other(*policy_, *pool_, 0);
    other.adopt(trajectories);
    std::swap(experience_, other);
    try {
      estimate_advantages();
      update(update_ = {});
      record(update_.losses);
    } catch (...) {
      std::swap(experience_, other);
      trainer_.clear_gradients();
      throw;
    }
    std::swap(experience_, other);
    return metrics();
  }

  Json describe() const final {
    return {{"name", name_}, {"options", to_json(options_)}, {"derived", derived_}};
  }

 protected:
  /// `own_defaults` fills in the learner's own, once the common ones are there.
  OnPolicy(std::string_view name, const EnvSpec& spec, const Options& given,
           Options (*own_defaults)(Options, const EnvSpec&), const NetworkFactory& factory)
      : name_(name),
        options_(own_defaults(with_common_defaults(checked(given), spec), spec)),
        derived_(filled_in(to_json(given), to_json(options_))),
        rng_(given.seed),
        pool_(std::make_shared<ThreadPool>(given.threads)),
        policy_(std::make_unique<ActorCritic>(spec, narrow<ActorCriticOptions>(options_), rng_,
                                              factory)),
        experience_(make_experience()),
        trainer_(make_trainer()),
        rewards_(spec.rows(), given.gamma),
        seats_(spec, narrow<PoolOptions>(given)),
        actions_(spec) {
    if (options_.sharing->mode == Sharing::selective) {
      seps_.emplace(spec, narrow<SepsOptions>(given));
    } else if (given.sharing_k) {
      fail("option 'sharing_k' is for selective sharing, which is not chosen");
    }
  }

  /// How far an update has got.
  struct Update {
    std::int64_t minibatches = 0;
    Losses losses;
  };

  /// Trains on the rollout, from where `so_far` stands.
  virtual void update(Update& so_far) = 0;

  /// The number of transitions in the rollout.
  Index samples() {
    Index count = 0;
    for_each_rollout([&](Rollout& rollout) { count += std::ssize(rollout.ready()); });
    return count;
  }

  void shuffle() {
    for_each_rollout([&](Rollout& rollout) { rollout.shuffle(rng_); });
  }

  /// See Trainer::backpropagate.
  template <class Loss>
  Losses backpropagate(Index part, Index parts, const Loss& loss) {
    return trainer_.backpropagate(experience_, part, parts, options_.ent_coef.value_or(0)(steps_),
                                  loss);
  }

  void descend() {
    const Schedule critic_rate = options_.critic_learning_rate.value_or(options_.learning_rate);
    gradient_norm_ = trainer_.descend(options_.learning_rate(steps_), critic_rate(steps_),
                                      options_.max_grad_norm);
  }
  void clear_gradients() { trainer_.clear_gradients(); }

  /// Adds the learner's own metrics to the common ones.
  virtual void report(const Losses& /*losses*/, NamedNumbers& /*metrics*/) const {}

 private:
  enum class Stage : std::uint8_t { acting, updating, grouping };

  static Options with_common_defaults(Options options, const EnvSpec& spec) {
    if (options.critic_learning_rate && options.shared_torso.value_or(false)) {
      fail("option 'critic_learning_rate' needs a critic of its own, so shared_torso must be off");
    }
    if (options.critic_learning_rate) options.shared_torso = false;
    options = from_json(to_json(with_defaults(narrow<ActorCriticOptions>(options), spec)), options);
    // Self-play with little entropy settles on a few lines, and loses to anyone who leaves them.
    if (!options.ent_coef) options.ent_coef = spec.turn_based ? 0.2 : options.conv ? 0.01 : 0.0;
    if (options.returns == Returns::monte_carlo && !options.n_episodes)
      options.n_episodes = spec.n_envs;
    return options;
  }

  Experience make_experience() {
    return {*policy_, *pool_, options_.n_episodes ? 0 : *options_.n_steps};
  }
  Trainer make_trainer() {
    return {*policy_, *pool_, {.kind = options_.optimizer, .eps = options_.optimizer_eps}};
  }

  template <class Visit>
  void for_each_rollout(Visit visit) {
    for (int group = 0; group < policy_->n_groups(); ++group) visit(experience_.rollout(group));
  }

  void check(const Batch& batch) const {
    policy_->check_batch(batch);
    policy_->spec().check_trains_on(batch.spec());
  }

  /// Counts this step, and says whether an update is due.
  bool advance_to_update(const Batch& batch) {
    int ended = 0;
    if (options_.n_episodes || options_.update_at_episode_end) {
      for (int env = 0; env < batch.spec().n_envs; ++env) ended += batch.episode_ended(env) ? 1 : 0;
    }
    progress_ += options_.n_episodes ? ended : 1;
    return progress_ >= options_.n_episodes.value_or(*options_.n_steps) ||
           (options_.update_at_episode_end && ended > 0);
  }

  void begin_update(const Batch& batch) {
    experience_.cut(batch, options_.n_episodes.has_value());
    progress_ = 0;
    if (samples() == 0 || (options_.sharing_freeze && is_gathering())) return end_update();
    estimate_advantages();
    update_ = {};
    stage_ = Stage::updating;
  }

  void end_update() {
    experience_.carry_over();
    stage_ = seps_ && seps_->is_due(steps_) ? Stage::grouping : Stage::acting;
  }

  /// Does what is due. If the heartbeat throws, a later call carries on from the same minibatch.
  void catch_up() {
    try {
      if (stage_ == Stage::updating) {
        update(update_);
        record(update_.losses);
        end_update();
      }
      if (stage_ == Stage::grouping) regroup();
    } catch (const NumericError&) {  // the same data would only fail again
      trainer_.clear_gradients();
      if (stage_ == Stage::updating) experience_.carry_over();
      stage_ = Stage::acting;
      throw;
    }
  }

  void estimate_advantages() {
    policy_->set_reward_scale(options_.normalize_rewards ? rewards_.scale() : RewardScale{});
    const float unit = policy_->reward_scale().unit();
    const float lambda = options_.returns == Returns::monte_carlo ? 1 : options_.gae_lambda;

    for_each_rollout([&](Rollout& rollout) {
      rollout.estimate(options_.gamma, lambda, unit);
      if (rollout.samples.memory.width() > 0) rollout.order_sequences(options_.sequence_length);
      if (options_.normalize_advantage)
        standardize(rollout.samples.advantages.vector(), rollout.ready());
    });
  }

  void record(const Losses& losses) {
    NamedNumbers& metrics = record_update();
    metrics["policy_loss"] = losses.policy / losses.samples;
    metrics["value_loss"] = losses.value / losses.samples;
    metrics["entropy"] = losses.entropy / losses.samples;
    metrics["gradient_norm"] = gradient_norm_;
    metrics["learning_rate"] = options_.learning_rate(steps_);
    metrics["advantage"] = mean_advantage() * policy_->reward_scale().unit();
    report(losses, metrics);
    record_actions();
  }

  /// Before any standardising.
  double mean_advantage() {
    double sum = 0;
    for_each_rollout([&](Rollout& rollout) {
      const auto returns = rollout.samples.returns.values<float>();
      const auto values = rollout.samples.values.values<float>();
      for (const int slot : rollout.ready()) sum += returns[slot] - values[slot];
    });
    return sum / static_cast<double>(samples());
  }

  /// Of the rollout's discrete actions: how often each was taken, and how likely those taken were.
  void record_actions() {
    int choices = 0;
    for (int group = 0; group < policy_->n_groups(); ++group) {
      const Space& space = policy_->networks(group).action;
      if (space.kind() != Space::Kind::discrete || space.choices() > 1024) return;
      choices = std::max(choices, space.counts()[0]);
    }
    Histogram& taken = histogram("actions");
    Histogram& likelihood = histogram("action_probability");
    taken.high = choices;
    taken.counts.assign(choices, 0);
    likelihood.counts.assign(10, 0);
    for_each_rollout([&](Rollout& rollout) {
      const auto actions = rollout.samples.actions.values<float>();
      const auto log_probs = rollout.samples.log_probs.values<float>();
      for (const int slot : rollout.ready()) {
        ++taken.counts[static_cast<int>(actions[slot])];
        likelihood.add(std::exp(log_probs[slot]));
      }
    });
  }

  bool is_gathering() const { return seps_ && seps_->is_gathering(steps_); }

  void regroup() {
    Rng rng = rng_;  // a copy, so that an interrupted grouping can start again alike
    Grouping found = seps_->group(steps_, rng, [this] { heartbeat(); });
    rng_ = rng;
    stage_ = Stage::acting;
    policy_->set_embeddings(std::move(found.embeddings));
    if (std::ranges::equal(groups_from_labels(policy_->spec(), found.labels), policy_->groups()))
      return;
    policy_->regroup(found.labels, options_.sharing_restart ? &rng_ : nullptr);
    follow_policy();
  }

  /// Starts rollouts and optimisers for the networks that the policy has now.
  void follow_policy() {
    experience_ = make_experience();
    trainer_ = make_trainer();
    progress_ = 0;
  }

  void on_policy_replaced() final {
    follow_policy();
    stage_ = Stage::acting;
    rewards_.restart(policy_->reward_scale());
  }

  void on_new_run() final {
    steps_ = 0;
    seats_.restart();
    if (seps_) seps_->restart(policy_->embeddings().rows() > 0);
  }

  void persist_training(const Archive& archive) final {
    archive("rng", rng_);
    archive("steps", steps_);
    archive("progress", progress_);
    archive("stage", stage_);
    archive("minibatches", update_.minibatches);
    archive("losses", update_.losses);
    archive("gradient_norm", gradient_norm_);
    archive("experience", experience_);
    archive("optimizers", trainer_);
    archive("rewards", rewards_);
    seats_.persist(archive["seats"], *policy_);
    if (seps_) archive("seps", *seps_);
  }

  std::string_view name_;
  Options options_;
  std::vector<std::string> derived_;  // the options that were chosen to suit the environments
  Rng rng_;
  std::shared_ptr<ThreadPool> pool_;
  std::unique_ptr<ActorCritic> policy_;
  Experience experience_;
  Trainer trainer_;
  RewardNormalizer rewards_;
  std::optional<SelectiveSharing> seps_;
  Seats seats_;
  Actions actions_;
  std::int64_t steps_ = 0;
  std::int64_t progress_ = 0;  // toward the next update, in steps or in episodes
  Stage stage_ = Stage::acting;
  Update update_;
  double gradient_norm_ = 0;
};

}  // namespace canter
