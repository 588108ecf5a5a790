#pragma once

#include <vector>

#include "canter/learn/dqn_options.hpp"
#include "canter/learn/optimizers.hpp"
#include "canter/learn/pieces.hpp"
#include "canter/replay/transition_store.hpp"

namespace canter {

/// Takes gradient steps on a Q policy, from stored transitions, against target networks of its own:
///   L = L_TD + n_step_coef * L_n-step + margin_coef * L_margin + weight_decay * |w|^2 / 2.
class QTrainer {
 public:
  struct Minibatch {
    std::vector<int> slots;
    std::vector<float> weights;
    std::vector<float> errors;  ///< the size of each one's TD error, once it has been trained on
  };

  /// The losses, their reports and the errors are measured in typical rewards.
  struct Units {
    RewardFilter rewards{};
    float output_scale = 1;  ///< the typical rewards in a network's output of 1
    float huber_delta = 1;
    float margin = 0;
  };

  /// Means over the minibatch, before their coefficients. The margin's is over its demonstrations.
  struct Report {
    double td = 0;
    double n_step = 0;
    double margin = 0;
    double q = 0;  ///< of the actions that were taken
    double demonstrations = 0;
  };

  /// `options` have their defaults. The policy and the pool must outlive this.
  QTrainer(QPolicy& policy, ThreadPool& pool, const DQNOptions& options);

  Report backpropagate(const TransitionStore& store, Minibatch& minibatch, const Units& units,
                       float margin_coef, Communicator* ranks = nullptr,
                       const std::function<void()>& heartbeat = {});
  Optimizers& optimizers() { return optimizers_; }

  /// Moves the target networks this share of the way to the policy's.
  void update_targets(float share);

  void persist(const Archive& archive);

 private:
  struct Workspace {
    Observations raw;  // one row
    Samples now;
    Samples later;
    QPass online;
    QPass target;
    std::vector<TransitionStore::Window> windows{};
    std::vector<float> targets{};
    std::vector<float> n_step_targets{};
  };

  /// Of one row's gradient: one over the minibatch's rows, and the margin loss's own.
  struct Shares {
    float td;
    float margin;
  };

  Workspace make_workspace(int group, int thread) const;
  /// Sorts the minibatch's rows by group, and cuts them into pieces.
  void deal(const TransitionStore& store, const Minibatch& minibatch);
  /// Returns the sums of the rows' losses, and fills in their errors and the Q-values' gradient.
  Report losses(const TransitionStore& store, Minibatch& minibatch, std::span<const int> rows,
                Shares shares, Workspace& work) const;

  /// Fills `targets` with the n-step target of each of the minibatch's `rows`.
  void look_ahead(const TransitionStore& store, const Minibatch& minibatch,
                  std::span<const int> rows, int n, Workspace& work,
                  std::vector<float>& targets) const;

  QPolicy* policy_;
  DQNOptions options_;
  Units units_;  // of the minibatch
  Optimizers optimizers_;
  std::vector<GroupNetworks> targets_;
  Pieces pieces_;
  Workspaces<Workspace> workspaces_;
  std::vector<std::vector<int>> group_rows_;  // of the minibatch
  std::vector<Report> sums_;                  // by thread
};

}  // namespace canter
