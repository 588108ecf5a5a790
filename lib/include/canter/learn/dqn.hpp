#pragma once

#include <memory>

#include "canter/learn/q_trainer.hpp"
#include "canter/replay/demonstrations.hpp"

namespace canter {

/// Deep Q-learning (Mnih et al. 2015), with double Q, dueling, n-step returns and prioritised
/// replay.
class DQN : public NeuralLearner<DQNOptions, QPolicy> {
 public:
  static constexpr std::string_view name = "DQN";

  // With the usual huber_delta of 1, the few steps that end an episode cannot hold the values down,
  // and on CartPole they grow without limit.
  explicit DQN(const EnvSpec& spec, const DQNOptions& options = {},
               const NetworkFactory& factory = dense_factory())
      : DQN(name, spec, options, options, 10, factory) {}

  /// Keeps them for good. Add them before the first step.
  void add_demonstrations(const Demonstrations& demonstrations);

  /// Your own rule for sampling, in place of the options'. Set it before resuming a checkpoint.
  void set_buffer(std::shared_ptr<ReplayBuffer> buffer);

  const TransitionStore& transitions() const { return store_; }

  bool is_pretraining() const final {
    return steps() == 0 && store_.demonstrations() > 0 && pretrained_ < *options().pretrain_updates;
  }
  void pretrain() final;

  /// Stores nothing: it is one round of updates, on batches that are drawn from them alone.
  const NamedNumbers& update_from(std::span<const Trajectory> trajectories) final;

 protected:
  /// `huber_delta` is the default, in typical rewards.
  DQN(std::string_view own_name, const EnvSpec& spec, const DQNOptions& given,
      const DQNOptions& options, float huber_delta, const NetworkFactory& factory);

 private:
  void play(const Batch& batch, std::span<const int> rows, Actions& actions) final;
  bool is_open(int row) final { return store_.is_open(row); }
  std::span<const Earning> store(const Batch& batch) final {
    return store_.observe(batch, *buffer_);
  }
  std::string first_update_needs() final;
  void plan(const Batch& batch, std::int64_t steps_before) final;
  void work() final;

  void update_targets(std::int64_t steps_before);
  /// Brings the policy's reward scale up to date, and returns the units of the loss.
  QTrainer::Units refresh_units();
  void update(const TransitionStore& store, ReplayBuffer& buffer, float margin_coef);
  void record(const QTrainer::Report& report, bool with_demonstrations, double gradient_norm);
  Index batch_size() { return Index{*options().batch_size} * policy().n_groups(); }

  void follow_policy() final;
  void on_new_run() final;
  void persist_training(const Archive& archive) final;

  float default_huber_delta_;
  TransitionStore store_;
  std::shared_ptr<ReplayBuffer> buffer_;
  bool has_own_buffer_ = false;
  QTrainer trainer_;
  QTrainer::Minibatch minibatch_;
  std::int64_t pretrained_ = 0;
  std::int64_t owed_ = 0;  // updates that are due
};

/// Deep Q-learning from demonstrations (Hester et al. 2018). It is DQN with other defaults: an
/// n-step loss beside the 1-step one, weight decay, pretraining, and little exploration.
class DQfD final : public DQN {
 public:
  static constexpr std::string_view name = "DQfD";

  explicit DQfD(const EnvSpec& spec, const DQNOptions& options = {},
                const NetworkFactory& factory = dense_factory());

  DQfD(const EnvSpec& spec, const Demonstrations& demonstrations, const DQNOptions& options = {},
       const NetworkFactory& factory = dense_factory())
      : DQfD(spec, options, factory) {
    add_demonstrations(demonstrations);
  }
};

}  // namespace canter
