#pragma once

#include <iterator>
#include <optional>

#include "canter/learn/actor_critic_rows.hpp"
#include "canter/learn/cloning.hpp"
#include "canter/learn/rollout_buffer.hpp"
#include "canter/learn/rollout_options.hpp"
#include "canter/learn/source.hpp"

namespace canter {

/// The source of on-policy learners: it gathers a rollout, estimates its advantages, and cuts it
/// into minibatches.
class Rollouts {
 public:
  struct Settings {
    template <class Options>
    static Settings of(const Options& options) {
      Settings settings{
          .n_steps = *std::optional<int>(options.n_steps),
          .n_episodes = options.n_episodes,
          .update_at_episode_end = options.update_at_episode_end,
          .gae_lambda = options.returns == Returns::monte_carlo ? 1 : options.gae_lambda,
          .normalize_advantage = options.normalize_advantage,
          .normalize_rewards = options.normalize_rewards,
          .sequence_length = options.sequence_length};
      if constexpr (requires { options.bc_batch_size; }) {
        settings.cloning = {
            .pretrain_updates = options.pretrain_updates.value_or(2000),
            .coef = options.bc_coef.value_or(Schedule::linear(0.1, 0, 100'000)),
            .batch_size = options.bc_batch_size,
            .sequence_length = options.sequence_length,
            .expects_demonstrations = options.pretrain_updates > 0 || options.bc_coef};
      }
      return settings;
    }

    int n_steps;
    std::optional<int> n_episodes;
    bool update_at_episode_end;
    float gae_lambda;
    bool normalize_advantage;
    bool normalize_rewards;
    int sequence_length;
    Cloning::Settings cloning{};
  };

  /// A range over an update's minibatches. After an interruption it starts where it had got to.
  struct Minibatches {
    Minibatches begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
    bool operator==(std::default_sentinel_t /*end*/) const {
      return source->done_ >= epochs * per_epoch;
    }
    RolloutMinibatch& operator*() const { return source->next_minibatch(per_epoch); }
    void operator++() const {
      ++source->done_;
      source->is_shuffled_ = false;
    }

    Rollouts* source;
    Index epochs;
    Index per_epoch;
  };

  /// Passes over the rollout, each shuffled and cut into equal minibatches of at most `batch_size`.
  Minibatches minibatches(int epochs, int batch_size) {
    prepare();
    return {.source = this,
            .epochs = epochs,
            .per_epoch = ceil_div(samples_, Index{batch_size} * context_->n_ranks())};
  }
  /// The whole rollout, as one minibatch.
  RolloutMinibatch& whole() {
    prepare();
    return part(0, 1);
  }
  /// The same, for an update that passes over it once. If the advantages are just the returns less
  /// the values, that pass's own values serve, which spares the critic another.
  RolloutMinibatch& once();

  /// For options that end with CANTER_CLONING_OPTIONS. While it `is_pretraining`, this is the whole
  /// update.
  void pretrain(Trainable<ActorCriticRows>& networks) {
    cloning_.pretrain(networks, settings_.cloning);
  }
  /// And later, this comes before each step.
  void add_cloning(Trainable<ActorCriticRows>& networks) {
    cloning_.backward(networks, settings_.cloning, done_);
  }

  // The rest is for the driver: see MinibatchSource.

  void add_demonstrations(const Demonstrations& demonstrations) { cloning_.add(demonstrations); }

  template <class Options>
  static Options with_defaults(Options options, const EnvSpec& spec) {
    if (options.critic_learning_rate && options.shared_torso.value_or(false))
      fail("option 'critic_learning_rate' needs a critic of its own, so shared_torso must be off");
    if (options.critic_learning_rate) options.shared_torso = false;
    options = widen(canter::with_defaults(narrow<ActorCriticOptions>(options), spec), options);
    // Self-play with little entropy settles on a few lines, and loses to anyone who leaves them.
    if (!options.ent_coef) options.ent_coef = spec.turn_based ? 0.2 : options.conv ? 0.01 : 0.0;
    if (options.returns == Returns::monte_carlo && !options.n_episodes)
      options.n_episodes = spec.n_envs;
    return options;
  }

  Rollouts(LearnerContext& context, const Settings& settings);

  void act(const Batch& batch, std::span<const int> rows, Actions& actions,
           const Behavior* behavior);
  void observe(const Batch& batch) { buffer_.observe(batch); }
  void scale_rewards(double factor) {
    for (Rollout& rollout : buffer_.rollouts()) rollout.scale_rewards(factor);
  }
  static Exploration exploration() { return {}; }
  Collector& collector() { return buffer_.collector(); }

  std::optional<std::int64_t> updates_due(const StepTaken& step);
  void begin_update() { context_->has_stepped = false; }
  void report(NamedNumbers& metrics, Learner::Histograms& histograms);
  void end_update();
  std::string first_update_needs() const;
  bool needs_whole_episodes() const { return settings_.n_episodes.has_value(); }
  bool keeps_observations() { return buffer_.rollouts()[0].samples.observations.has_value(); }
  static bool fixes_normalizers() { return false; }
  bool is_pretraining() const { return cloning_.is_pretraining(settings_.cloning); }

  /// Calls `update` with these in place of the rollout under way, which is left as it is.
  void train_on(std::span<const Trajectory> trajectories, const Total& total,
                const std::function<void()>& update);

  void configure(const Settings& settings);
  void follow_policy();
  void restart() { cloning_.restart(); }
  bool persist(const Archive& parent);

 private:
  ActorCritic& policy() const { return static_cast<ActorCritic&>(*context_->policy); }
  bool needs_observations() const {
    return context_->extra_loss || context_->augmentation.symmetries;
  }
  RolloutBuffer make_buffer(bool keeps_observations, bool keeps_features = true) const;
  bool rollout_has_ended(const StepTaken& step);
  Index count_samples();
  void prepare();
  void estimate_advantages();
  RolloutMinibatch& next_minibatch(Index per_epoch);
  RolloutMinibatch& part(Index number, Index parts);

  LearnerContext* context_;
  Settings settings_;
  RolloutBuffer buffer_;
  Cloning cloning_;
  RolloutMinibatch minibatch_;
  std::int64_t progress_ = 0;  // toward the next update, in steps or in episodes
  std::int64_t unpolled_steps_ = 0;

  // How far the update has got.
  Index samples_ = 0;  // over all the processes
  bool has_advantages_ = false;
  std::int64_t done_ = 0;     // minibatches
  bool is_shuffled_ = false;  // for the minibatch that is next
};

/// What PPO and A2C share. It settles the networks, on which their own defaults depend.
template <class Options>
void set_on_policy_defaults(Options& unset, const EnvSpec& spec) {
  unset = Rollouts::with_defaults(unset, spec);
  unless_set(unset.average_weights, is_simple_task(unset, spec) ? 0.05F : 0);
  // Other agents keep what one sees new, and lure it from rewards that chance would have met.
  unless_set(unset.curiosity_after, spec.n_agents() == 1 ? 10'000 : 0);
}

}  // namespace canter
