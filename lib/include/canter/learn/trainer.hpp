#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "canter/core/sums.hpp"
#include "canter/learn/experience.hpp"
#include "canter/learn/optimizers.hpp"
#include "canter/learn/pieces.hpp"
#include "canter/policy/actor_critic.hpp"

namespace canter {

/// Sums over samples.
struct Losses {
  double samples = 0;
  double policy = 0;
  double value = 0;
  double entropy = 0;
  double kl = 0;
  double clipped = 0;

  Losses& operator+=(const Losses& other) { return *this = added(*this, other); }

  void persist(const Archive& archive) {
    auto sums = as_numbers(*this);
    archive("sums", sums);
    *this = std::bit_cast<Losses>(sums);
  }
};

/// A piece of a minibatch, after the forward pass. A loss fills its two gradients.
struct Forward {
  const Samples& samples;  ///< as they were in the rollout
  ConstVectorView log_probs;
  ConstVectorView values;
  float weight;  ///< of each sample in the minibatch's loss
  VectorView log_prob_gradients;
  VectorView value_gradients;
};

/// Takes gradient steps on an actor-critic policy.
class Trainer {
 public:
  /// The policy and the pool must outlive this.
  Trainer(ActorCritic& policy, ThreadPool& pool, const OptimizerSpec& optimizer)
      : policy_(&policy),
        optimizers_(policy, pool, optimizer),
        pieces_(policy, pool),
        workspaces_(policy, pool,
                    [&](int group, int thread) {
                      return Workspace{.samples = Samples(policy.networks(group).form),
                                       .pass = ActorCriticPass(policy.networks(group), thread)};
                    }),
        sums_(pool.size()) {}

  /// Accumulates the gradient of one of `parts` equal parts of every group's ready entries.
  /// `loss(Forward&)` returns its Losses, and the entropy bonus is added here. The loss is a mean
  /// over samples, times the number of agents that move at once: so it is summed over agents.
  template <class Loss>
  Losses backpropagate(Experience& experience, Index part, Index parts, float ent_coef,
                       Communicator* ranks, const std::function<void()>& heartbeat,
                       const Loss& loss) {
    pieces_.clear();
    for (int group = 0; group < policy_->n_groups(); ++group) {
      const Index size = std::ssize(experience.rollout(group).ready());
      const Index first = size * part / parts;
      pieces_.add(group, {.first = first, .rows = size * (part + 1) / parts - first});
    }
    const float weight = static_cast<float>(policy_->spec().agents_per_step()) /
                         optimizers_.count_rows(pieces_.group_rows(), ranks);

    std::ranges::fill(sums_, Losses{});
    pieces_.run(
        [&](int thread, const Pieces::Piece& piece) {
          auto& [samples, pass, scratch] = workspaces_(piece.group, thread);
          Rollout& rollout = experience.rollout(piece.group);
          const Index rows = piece.slice.rows;
          samples.gather(rollout.samples, rollout.ready().subspan(piece.slice.first, rows));

          float* log_probs = scratch.reserve(2 * rows);
          const Distribution& policy = pass.forward(samples);
          policy.log_probs(samples.actions.matrix(), VectorView(log_probs, rows));
          Forward forward{.samples = samples,
                          .log_probs = {log_probs, rows},
                          .values = {pass.values().data(), rows},
                          .weight = weight,
                          .log_prob_gradients = {log_probs + rows, rows},
                          .value_gradients = pass.value_gradients()};
          Losses losses = loss(forward);
          losses.samples = static_cast<double>(rows);
          losses.entropy = policy.entropy();
          sums_[thread] += losses;
          pass.backward(samples, forward.log_prob_gradients, -ent_coef * weight);
        },
        heartbeat);

    const Losses total = total_of(sums_, ranks);
    require_finite(total.value, "value loss");
    require_finite(total.policy + total.entropy, "policy loss");
    return total;
  }

  Optimizers& optimizers() { return optimizers_; }

 private:
  struct Workspace {
    Samples samples;
    ActorCriticPass pass;
    Scratch scratch{};
  };

  ActorCritic* policy_;
  Optimizers optimizers_;
  Pieces pieces_;
  Workspaces<Workspace> workspaces_;
  std::vector<Losses> sums_;  // by thread
};

}  // namespace canter
