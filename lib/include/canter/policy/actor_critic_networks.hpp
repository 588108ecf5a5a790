#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "canter/core/space.hpp"
#include "canter/math/distributions.hpp"
#include "canter/nn/network.hpp"
#include "canter/replay/samples.hpp"

namespace canter {

/// The networks of one group of agents.
struct ActorCriticNetworks {
  Space action;
  Samples::Widths widths;
  std::unique_ptr<Network> actor;
  std::unique_ptr<Network> critic;
  /// For a Box. It has no inputs, so it is a bare bias that is trained and saved like the others.
  std::unique_ptr<Network> log_std;

  /// Calls `visit(name, network)` for each that exists.
  template <class Visit>
  void for_each(Visit visit) const {
    visit("actor", *actor);
    visit("critic", *critic);
    if (log_std) visit("log_std", *log_std);
  }

  ActorCriticNetworks clone() const {
    return {.action = action,
            .widths = widths,
            .actor = actor->clone(),
            .critic = critic->clone(),
            .log_std = log_std ? log_std->clone() : nullptr};
  }
};

/// Consecutive rows of Samples.
struct Slice {
  Index first;
  Index rows;
};

/// One thread's passes through one group's networks.
class ActorCriticPass {
 public:
  ActorCriticPass(const ActorCriticNetworks& networks, int thread)
      : actor_(networks.actor.get()),
        critic_(networks.critic.get()),
        log_std_(networks.log_std.get()),
        actor_tape_(actor_->tape(thread)),
        critic_tape_(critic_->tape(thread)),
        log_std_tape_(log_std_ != nullptr ? log_std_->tape(thread) : nullptr),
        categorical_(networks.action.counts()) {}

  /// Fills the slice's actions and their log-probabilities. With no generator it takes the mode.
  void decide(Samples& samples, Slice slice, Rng* rng) {
    const TensorView features = samples.features.view(slice.first, slice.rows);
    actor_->infer({&features, 1}, *actor_tape_);
    if (log_std_ != nullptr) log_std_->infer({}, *log_std_tape_);
    const Distribution& policy = distribution(samples, slice);
    MatrixView actions = samples.actions.matrix(slice.first, slice.rows);
    rng != nullptr ? policy.sample(*rng, actions) : policy.mode(actions);
    policy.log_probs(actions, samples.log_probs.vector().segment(slice.first, slice.rows));
    if (!all_finite(samples.log_probs.values<float>().subspan(slice.first, slice.rows))) {
      fail<NumericError>("the actor's output holds a NaN or an infinity, so training has diverged");
    }
  }

  /// Fills the slice's values.
  void appraise(Samples& samples, Slice slice) {
    critic_->infer(critic_inputs(samples, slice), *critic_tape_);
    samples.values.matrix(slice.first, slice.rows) = critic_tape_->head(0);
  }

  /// Runs every network, for `backward`.
  const Distribution& forward(const Samples& samples) {
    const Slice all{.first = 0, .rows = samples.size()};
    const Inputs inputs = critic_inputs(samples, all);
    actor_->forward(inputs.first(1), *actor_tape_);
    critic_->forward(inputs, *critic_tape_);
    if (log_std_ != nullptr) log_std_->forward({}, *log_std_tape_);
    return distribution(samples, all);
  }
  VectorView values() { return column(critic_tape_->head(0)); }
  VectorView value_gradients() { return column(critic_tape_->gradient(0)); }

  /// From `value_gradients()`, and the gradients of each row's log-probability and entropy.
  void backward(const Samples& samples, VectorIn log_prob_gradients, float entropy_gradient) {
    critic_->backward(*critic_tape_);
    if (log_std_ == nullptr) {
      categorical_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                            actor_tape_->gradient(0));
    } else {
      gaussian_.backward(samples.actions.matrix(), log_prob_gradients, entropy_gradient,
                         actor_tape_->gradient(0), column(log_std_tape_->gradient(0)));
      log_std_->backward(*log_std_tape_);
    }
    actor_->backward(*actor_tape_);
  }

 private:
  static VectorView column(MatrixView head) { return {head.data(), head.size()}; }

  Inputs critic_inputs(const Samples& samples, Slice slice) {
    inputs_ = {samples.features.view(slice.first, slice.rows),
               samples.context.view(slice.first, slice.rows)};
    return std::span(inputs_).first(critic_->spec().inputs.size());
  }

  const Distribution& distribution(const Samples& samples, Slice slice) {
    if (log_std_ != nullptr) {
      gaussian_.set(actor_tape_->head(0), column(log_std_tape_->head(0)));
      return gaussian_;
    }
    const Index width = samples.masks.width();
    categorical_.set(actor_tape_->head(0), samples.masks.values<std::uint8_t>().subspan(
                                               slice.first * width, slice.rows * width));
    return categorical_;
  }

  Network* actor_;
  Network* critic_;
  Network* log_std_;
  std::unique_ptr<Tape> actor_tape_;
  std::unique_ptr<Tape> critic_tape_;
  std::unique_ptr<Tape> log_std_tape_;
  std::array<TensorView, 2> inputs_;
  Categorical categorical_;
  Gaussian gaussian_;
};

}  // namespace canter
