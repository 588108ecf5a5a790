#pragma once

#include <optional>

#include "canter/learn/actor_critic_rows.hpp"
#include "canter/learn/replay_minibatch.hpp"
#include "canter/learn/trainable.hpp"
#include "canter/replay/demonstrations.hpp"

namespace canter {

/// Demonstrated decisions, after a forward pass of an ActorCritic's actor.
class CloningRows {
 public:
  using Minibatch = ReplayMinibatch;

  CloningRows(const Optimizers& optimizers, int group, int thread);

  VectorView log_probs() { return samples_.log_probs.vector(); }
  /// 1 for each row, but 0 for a slip.
  VectorView imitated() { return imitated_.vector(samples_.size()); }
  VectorView log_prob_gradients() { return gradients_.vector(samples_.size()); }

  // For Trainable.
  void forward(Minibatch& minibatch, Slice slice);
  void backward();

 private:
  const NeuralPolicy* policy_;
  int group_;
  ReplayReader reader_;
  Samples samples_;
  ActorCriticPass pass_;
  Scratch imitated_, gradients_;
};

/// Behaviour cloning (Pomerleau 1988) for a learner from rollouts, before its training and beside
/// it (Rajeswaran et al. 2018).
class Cloning {
 public:
  struct Settings {
    std::int64_t pretrain_updates = 0;
    Schedule coef{};
    int batch_size = 1;
    int sequence_length = 1;
    bool expects_demonstrations = false;
  };

  explicit Cloning(LearnerContext& context) : context_(&context) {}

  bool has_demonstrations() const { return store_.has_value(); }
  void add(const Demonstrations& demonstrations);
  bool is_pretraining(const Settings& settings) const {
    return context_->steps == 0 && store_ && pretrained_ < settings.pretrain_updates;
  }

  /// One step on the cloning loss alone.
  void pretrain(Trainable<ActorCriticRows>& networks, const Settings& settings);
  /// Adds its gradient to the one that the networks have. `number` tells an update's minibatches
  /// apart.
  void backward(Trainable<ActorCriticRows>& networks, const Settings& settings,
                std::int64_t number);

  void restart() { pretrained_ = 0; }
  void persist(const Archive& archive);

 private:
  TransitionStore make_store() const;
  void add_gradient(Trainable<ActorCriticRows>& networks, const Settings& settings, float coef,
                    Rng rng);

  LearnerContext* context_;
  std::optional<TransitionStore> store_;
  std::optional<Trainable<CloningRows>> actor_;
  ReplayMinibatch minibatch_;
  std::int64_t pretrained_ = 0;
};

}  // namespace canter
