#pragma once

#include <functional>

#include "canter/policy/neural_policy.hpp"

namespace canter {

/// One group's rows of a minibatch, in the environment's units, for a loss of your own. The
/// gradients start as zeros. What only rollouts have is empty for a learner with replay.
struct LossRows {
  int agent;                         ///< the first of the group
  const Observations& observations;  ///< as the environment gave them
  const Tensor& masks;               ///< uint8, with no columns if there are none
  ConstMatrixView actions;           ///< all of each one's numbers, as they were sampled
  ConstMatrixView outputs;           ///< the logits and the means, or the Q-values, before any mask
  ConstVectorView values;            ///< the critic's, or the Q-value of the action
  double value_unit;                 ///< in which the learner squares its own errors of value

  ConstVectorView log_probs;  ///< of the actions, now
  ConstVectorView old_log_probs;
  ConstVectorView advantages;  ///< in units of `value_unit`, or standardised
  ConstVectorView returns;
  double entropy;  ///< the mean over the rows

  MatrixView output_gradients;
  VectorView value_gradients;
  VectorView log_prob_gradients;
  double entropy_gradient = 0;
};

/// Returns a loss that is a mean over the rows, and sets its gradients. They join the learner's
/// own.
using ExtraLoss = std::function<double(LossRows& rows)>;

/// A forward pass, in the networks' own units.
struct NetworkOutputs {
  const Samples& samples;
  MatrixView outputs;
  VectorView values;
  float weight;  ///< of each row in the minibatch's loss
  double value_unit;
  VectorView log_probs{nullptr, 0};
  double entropy = 0;  ///< summed over the rows
};

/// An ExtraLoss, called in the environment's units. Its gradients are brought back to the
/// networks', and have the rows' weight.
struct ExtraGradients {
  ExtraGradients(const ExtraLoss& extra_loss, const NeuralPolicy& policy, int group,
                 const NetworkOutputs& pass);

  double loss;  ///< summed over the rows
  Tensor outputs;
  Tensor values;
  Tensor log_probs;
  float entropy;  ///< for each row
};

}  // namespace canter
