#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "canter/learn/experience.hpp"
#include "canter/learn/neural_learner.hpp"
#include "canter/learn/reward_normalizer.hpp"
#include "canter/learn/rollout_statistics.hpp"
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
  CANTER_LEARNER_OPTIONS(option)                                                                   \
  CANTER_ACTOR_CRITIC_UNITS(option)                                                                \
  CANTER_DIAGNOSIS_OPTIONS(option)
// clang-format on

/// What A2C and PPO share: gather a rollout, estimate its advantages, and call `update`.
template <class Options>
class OnPolicy : public NeuralLearner<Options, ActorCritic> {
  using Base = NeuralLearner<Options, ActorCritic>;

 public:
  using Base::options;
  using Base::policy;
  using Base::steps;

  /// The rollout under way is left as it is. If it is interrupted, the steps taken so far stand.
  const NamedNumbers& update_from(std::span<const Trajectory> trajectories) final {
    if (options().central_critic) fail("a central critic needs more than trajectories hold");
    this->admit(trajectories);
    Experience other(policy(), this->pool(), 0);
    other.adopt(trajectories, this->heartbeat_function());
    for (const Trajectory& trajectory : trajectories) this->rewards().track(trajectory);
    std::swap(experience_, other);
    try {
      estimate_advantages();
      update(update_ = {});
      record(update_.losses);
    } catch (...) {
      std::swap(experience_, other);
      clear_gradients();
      throw;
    }
    std::swap(experience_, other);
    this->count_as_seen(trajectories);
    this->give_warnings();
    return this->metrics();
  }

 protected:
  /// `own_defaults` fills in the learner's own, once the common ones are there.
  OnPolicy(std::string_view name, const EnvSpec& spec, const Options& given,
           Options (*own_defaults)(Options, const EnvSpec&), const NetworkFactory& factory)
      : Base(name, spec, given, own_defaults(with_common_defaults(checked(given), spec), spec),
             factory),
        experience_(make_experience()),
        trainer_(make_trainer()) {}

  /// How far an update has got.
  struct Update {
    bool has_advantages = true;
    std::int64_t minibatches = 0;
    bool is_shuffled = false;  ///< for the minibatch that is next
    Losses losses;
  };

  /// Trains on the rollout, from where `so_far` stands.
  virtual void update(Update& so_far) = 0;

  /// The number of transitions in the rollout, on average over the processes and rounded up.
  Index samples() {
    Index count = 0;
    experience_.for_each_rollout([&](Rollout& rollout) { count += std::ssize(rollout.ready()); });
    return this->ranks() == nullptr ? count : ceil_div(this->total(count), this->ranks()->size());
  }

  void shuffle() {
    experience_.for_each_rollout([&](Rollout& rollout) { rollout.shuffle(this->rng()); });
  }

  /// See Trainer::backpropagate.
  template <class Loss>
  Losses backpropagate(Index part, Index parts, const Loss& loss) {
    return trainer_.backpropagate(experience_, part, parts, (*options().ent_coef)(steps()),
                                  this->ranks(), this->heartbeat_function(), loss);
  }

  void descend() {
    const Schedule critic_rate = options().critic_learning_rate.value_or(options().learning_rate);
    gradient_norm_ =
        trainer_.optimizers().descend(options().learning_rate(steps()), critic_rate(steps()),
                                      options().max_grad_norm, this->ranks());
  }

  void clear_gradients() { trainer_.optimizers().clear_gradients(); }

  /// Adds the learner's own metrics to the common ones.
  virtual void report(const Losses& /*losses*/, NamedNumbers& /*metrics*/) const {}

 private:
  static Options with_common_defaults(Options options, const EnvSpec& spec) {
    if (options.critic_learning_rate && options.shared_torso.value_or(false)) {
      fail("option 'critic_learning_rate' needs a critic of its own, so shared_torso must be off");
    }
    if (options.critic_learning_rate) options.shared_torso = false;
    options = widen(with_defaults(narrow<ActorCriticOptions>(options), spec), options);
    // Self-play with little entropy settles on a few lines, and loses to anyone who leaves them.
    if (!options.ent_coef) options.ent_coef = spec.turn_based ? 0.2 : options.conv ? 0.01 : 0.0;
    if (options.returns == Returns::monte_carlo && !options.n_episodes)
      options.n_episodes = spec.n_envs;
    return options;
  }

  Experience make_experience() {
    return {policy(), this->pool(), options().n_episodes ? 0 : *options().n_steps};
  }
  Trainer make_trainer() {
    return {policy(), this->pool(), {.kind = options().optimizer, .eps = options().optimizer_eps}};
  }

  void play(const Batch& batch, std::span<const int> rows, Actions& actions) final {
    experience_.act(batch, rows, this->rng(), actions, this->occasion(batch), this->ranks());
  }
  bool is_open(int row) final { return experience_.is_open(row); }
  std::span<const Earning> store(const Batch& batch) final { return experience_.observe(batch); }

  bool needs_whole_episodes() const final { return options().n_episodes.has_value(); }
  std::string first_update_needs() final {
    if (options().n_episodes) return fmt::format("n_episodes, which is {}", *options().n_episodes);
    return fmt::format("n_steps of each environment, {} in all",
                       Index{*options().n_steps} * policy().spec().n_envs);
  }

  void plan(const Batch& batch, std::int64_t /*steps_before*/) final {
    if (!advance_to_update(batch)) return;
    experience_.cut(batch, options().n_episodes.has_value());
    progress_ = 0;
    if (samples() == 0 || this->is_frozen()) return end_update();
    update_ = {.has_advantages = false, .losses = {}};
    is_updating_ = true;
  }

  void work() final {
    if (!is_updating_) return;
    try {
      if (!update_.has_advantages) {
        experience_.appraise(this->heartbeat_function());
        estimate_advantages();
        update_.has_advantages = true;
      }
      update(update_);
    } catch (const NumericError&) {  // the same data would only fail again
      clear_gradients();
      end_update();
      throw;
    } catch (...) {
      clear_gradients();
      throw;
    }
    record(update_.losses);
    end_update();
  }

  /// Counts this step, and says whether an update is due.
  bool advance_to_update(const Batch& batch) {
    std::int64_t ended = 0;
    if (options().n_episodes || options().update_at_episode_end) {
      for (int env = 0; env < batch.spec().n_envs; ++env) ended += batch.episode_ended(env) ? 1 : 0;
      ended = this->total(ended);
    }
    progress_ += options().n_episodes ? ended : 1;
    return progress_ >= options().n_episodes.value_or(*options().n_steps) ||
           (options().update_at_episode_end && ended > 0);
  }

  void end_update() {
    experience_.carry_over();
    is_updating_ = false;
    this->allow_regrouping();
  }

  void estimate_advantages() {
    RewardNormalizer& rewards = this->rewards();
    const RewardScale scale =
        options().normalize_rewards ? rewards.scale(this->ranks()) : RewardScale();
    policy().set_reward_scale(scale);
    const RewardFilter filter = rewards.filter(scale, scale.unit());
    const float lambda = options().returns == Returns::monte_carlo ? 1 : options().gae_lambda;

    experience_.for_each_rollout([&](Rollout& rollout) {
      rollout.estimate(options().gamma, lambda, filter);
      if (rollout.samples.memory.width() > 0) rollout.order_sequences(options().sequence_length);
      if (options().normalize_advantage)
        standardize(rollout.samples.advantages.vector(), rollout.ready(), this->ranks());
    });
  }

  void record(const Losses& losses) {
    NamedNumbers& metrics = this->record_update();
    metrics["policy_loss"] = losses.policy / losses.samples;
    metrics["value_loss"] = losses.value / losses.samples;
    metrics["entropy"] = losses.entropy / losses.samples;
    metrics["gradient_norm"] = gradient_norm_;
    metrics["learning_rate"] = options().learning_rate(steps());
    const RolloutMeans means = RolloutMeans::of(experience_);
    const double unit = policy().reward_scale().unit();
    metrics["advantage"] = means.advantage * unit;
    report(losses, metrics);
    if (const auto [low, high] = countable_choices(policy().spec()); high > low) {
      this->histogram("actions").reset(low, high, high - low);
      this->histogram("action_probability").reset(0, 1, 10);
      count_actions(experience_, policy(), this->histogram("actions"),
                    this->histogram("action_probability"));
    }

    Diagnosis& diagnosis = this->diagnosis();
    diagnosis.check_values(means.value_size * unit, this->rewards().largest_return(), unit);
    if (diagnosis.awaits_first_entropy()) diagnosis.check_entropy(means.surprise);
    diagnosis.check_entropy(losses.entropy / losses.samples);
  }

  void follow_policy() final {
    experience_ = make_experience();
    trainer_ = make_trainer();
    progress_ = 0;
    is_updating_ = false;
  }

  void persist_training(const Archive& archive) final {
    Base::persist_training(archive);
    archive("gradient_norm", gradient_norm_);
    archive("optimizers", trainer_.optimizers());
    // With another number of environments, the rollout starts afresh.
    if (!archive.has_rows("experience/unlinked", policy().spec().rows())) return;
    archive.count("progress", progress_);
    archive("is_updating", is_updating_);
    if (archive.is_loading()) update_ = {};
    if (archive.has("has_advantages")) archive("has_advantages", update_.has_advantages);
    if (archive.has("is_shuffled")) archive("is_shuffled", update_.is_shuffled);
    archive.count("minibatches", update_.minibatches);
    archive("losses", update_.losses);
    archive("experience", experience_);
  }

  Experience experience_;
  Trainer trainer_;
  std::int64_t progress_ = 0;  // toward the next update, in steps or in episodes
  bool is_updating_ = false;
  Update update_;
  double gradient_norm_ = 0;
};

}  // namespace canter
