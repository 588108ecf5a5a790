#pragma once

#include <memory>
#include <optional>

#include "canter/learn/frozen_features.hpp"
#include "canter/learn/replay_minibatch.hpp"
#include "canter/learn/source.hpp"
#include "canter/replay/best_episodes.hpp"
#include "canter/replay/demonstrations.hpp"

namespace canter {

/// The source of off-policy learners: it stores transitions, and draws minibatches from them by the
/// rule of a ReplayBuffer.
class Replay {
 public:
  struct Settings {
    template <class Options>
    static Settings of(const Options& options) {
      Settings settings{.buffer_size = *std::optional<int>(options.buffer_size),
                        .learning_starts = *options.learning_starts,
                        .batch_size = *options.batch_size,
                        .gamma = options.gamma,
                        .n_steps = *options.n_steps,
                        .train_freq = *options.train_freq,
                        .gradient_steps = options.gradient_steps,
                        .pretrain_updates = options.pretrain_updates.value_or(5000),
                        .expects_demonstrations = options.pretrain_updates > 0,
                        .demo_share = options.demo_share,
                        .prioritized = options.prioritized,
                        .priority_alpha = options.priority_alpha,
                        .priority_beta = options.priority_beta,
                        .priority_epsilon = options.priority_epsilon,
                        .demo_priority_epsilon = options.demo_priority_epsilon,
                        .hindsight = options.hindsight,
                        .n_sampled_goal = options.n_sampled_goal};
      if constexpr (requires { options.epsilon; }) {
        settings.exploration = *options.epsilon;
        settings.sequence_length = options.sequence_length;
        settings.burn_in = options.burn_in;
        settings.self_imitation = options.self_imitation;
      } else {
        settings.has_actor = true;
        settings.expects_demonstrations |= options.bc_coef.has_value();
        if constexpr (requires { options.action_noise; })
          settings.exploration = options.action_noise;
      }
      return settings;
    }

    int buffer_size;
    std::int64_t learning_starts;
    int batch_size;
    float gamma;
    int n_steps;
    int train_freq;
    int gradient_steps;
    std::int64_t pretrain_updates;
    bool expects_demonstrations;
    std::optional<float> demo_share;
    bool prioritized;
    float priority_alpha;
    Schedule priority_beta;
    InUnits<1e-3F> priority_epsilon;
    InUnits<1.0F> demo_priority_epsilon;
    std::optional<GoalChoice> hindsight;
    int n_sampled_goal;
    bool has_actor = false;  ///< beside critics, in place of a Q-network
    Schedule exploration{};  ///< epsilon, or an actor's noise
    int sequence_length = 1;
    int burn_in = 0;
    float self_imitation = 0;
  };

  /// This update's.
  ReplayMinibatch& minibatch() { return minibatch_; }
  /// The unit of its rewards and values, in the environment's: a typical reward.
  double unit() const { return minibatch_.rewards.unit; }
  /// The updates of pretraining and then the steps, which is what a target network follows.
  std::int64_t age() const { return pretrained_ + context_->steps; }

  /// Means over the minibatch, which these report in the environment's units.
  void report_critics(double loss, double q);
  void report_actor(double loss, double cloning);

  // The rest is for the driver: see MinibatchSource.

  const TransitionStore& transitions() const { return store_; }
  void add_demonstrations(const Demonstrations& demonstrations);
  void set_buffer(std::shared_ptr<ReplayBuffer> buffer);
  void set_goal_reward(GoalRewards rewards);

  template <class Options>
  static Options with_defaults(const Options& options, const EnvSpec& /*spec*/) {
    if (!options.prioritized || !options.demo_share) return options;
    fail(
        "options 'prioritized' and 'demo_share' are two ways to mix: choose one, and unset the "
        "other if a preset has it");
  }

  Replay(LearnerContext& context, const Settings& settings);

  void act(const Batch& batch, std::span<const int> rows, Actions& actions,
           const Behavior* behavior);
  void observe(const Batch& batch);
  void scale_rewards(double factor) { store_.scale_rewards(factor); }
  Exploration exploration() const {
    const bool starts_at_random = settings_.has_actor && pretrained_ == 0 && !starts_trained_;
    return {.random_steps = starts_at_random ? settings_.learning_starts : 0,
            .epsilon = settings_.exploration};
  }
  Collector& collector() { return store_.collector(); }

  std::optional<std::int64_t> updates_due(const StepTaken& step);
  void begin_update();
  void report(NamedNumbers& metrics, Learner::Histograms& histograms);
  void end_update();
  std::string first_update_needs() const;
  static bool keeps_observations() { return true; }
  static bool needs_whole_episodes() { return false; }
  /// Stored features would go stale if what the encoder reads were scaled anew.
  bool fixes_normalizers() const {
    constexpr std::int64_t enough = 1000;  // steps, to know the observations' sizes
    return frozen_ && (store_.demonstrations() > 0 || context_->steps >= enough);
  }
  bool is_pretraining() const {
    return context_->steps == 0 && store_.demonstrations() > 0 &&
           pretrained_ < settings_.pretrain_updates;
  }

  /// Calls `update` for one round of minibatches that are drawn from these alone. It stores
  /// nothing.
  void train_on(std::span<const Trajectory> trajectories, const Total& total,
                const std::function<void()>& update);

  void configure(const Settings& settings);
  void follow_policy();
  /// Its weights have come from elsewhere, so it does not start with random actions.
  void take_as_trained() { starts_trained_ = settings_.has_actor; }
  void restart();
  bool persist(const Archive& parent);

 private:
  /// What `train_on` draws from.
  struct Outside {
    TransitionStore store;
    UniformReplay buffer{};
  };

  Index memory_size() const { return context_->policy->networks(0).form.memory; }
  Index batch_size() const { return Index{settings_.batch_size} * context_->policy->n_groups(); }
  ReplayBuffer& buffer() { return outside_ != nullptr ? outside_->buffer : *buffer_; }
  std::optional<FrozenFeatures> features_if(bool wanted) const;
  TransitionStore make_store(const std::optional<FrozenFeatures>& features, int capacity) const;
  std::optional<Scenes> make_scenes() const;
  StandIn stand_in() const;
  void add_whole(const Trajectory& trajectory, TransitionStore& store, ReplayBuffer& buffer);
  void choose_buffer();
  void refresh_units();
  void check_has_no_scenes(std::string_view wanted) const;
  void check_goal_rewards(const Batch& batch);
  void check_goal_endings(const Batch& batch);

  LearnerContext* context_;
  Settings settings_;
  std::optional<FrozenFeatures> frozen_;  // if their features are stored
  std::int64_t encoders_ = 0;             // the checksum of those that made them
  std::optional<Hindsight> hindsight_;
  TransitionStore store_;
  std::optional<Scenes> scenes_;  // for a central critic
  BestEpisodes best_;
  std::shared_ptr<ReplayBuffer> buffer_;
  bool has_own_buffer_ = false;
  Outside* outside_ = nullptr;
  RowMemory memory_;
  ReplayMinibatch minibatch_;
  Rng drawn_;  // the generator after this minibatch, so that an interrupted update draws it again
  std::int64_t pretrained_ = 0;
  bool starts_trained_ = false;
  int goal_rewards_to_check_ = 100;
  int goal_endings_to_check_ = 10;
};

}  // namespace canter
