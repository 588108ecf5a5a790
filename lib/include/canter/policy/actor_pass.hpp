#pragma once

#include "canter/math/distributions.hpp"
#include "canter/math/squashed_gaussian.hpp"
#include "canter/policy/group_networks.hpp"

namespace canter {

/// One thread's passes through the actor of a QActorCritic. Its ranges are sampled so that a
/// gradient can pass through them. Its choices are not: a loss takes its expectation over them.
class ActorPass {
 public:
  ActorPass(const ActionLayout& action, Network& actor, int thread)
      : action_(&action), pass_(actor, thread), choices_(action.counts()) {}

  // Either is followed by `sample` or `take_mode`.
  void infer(const Samples& samples);
  void forward(const Samples& samples);

  /// From the squashed Gaussian, which a deterministic actor lacks.
  void sample(Rng& rng);
  /// tanh(mu).
  void take_mode();
  /// Adds Gaussian noise of at most `limit` to the ranges, and keeps them within [-1, 1].
  void add_noise(Rng& rng, float deviation, float limit = unbounded);

  Index size() const { return pass_.tape().rows(); }
  const ActionLayout& layout() const { return *action_; }
  const Categorical& choices() const { return choices_; }
  MatrixView ranges() { return ranges_.matrix(size(), action_->n_ranges()); }
  /// After `sample`: the ranges' log-density, less the choices' entropy.
  VectorView log_probs() { return log_probs_.vector(size()); }
  /// mu.
  auto preactivations() { return pass_.tape().head(0).rightCols(action_->n_ranges()); }
  /// The logits, and then tanh(mu).
  MatrixView outputs();
  /// The weight of each of a critic's options in the expected value: see CriticPasses.
  MatrixView option_weights();

  /// The ranges, after choices that are sampled or, with no generator, the likeliest.
  void write_actions(Rng* rng, MatrixView actions);

  /// Starts the gradient: from those of the ranges, of the `option_weights` and of every log_prob.
  void set_gradients(MatrixIn range_gradients, MatrixIn weight_gradients, float log_prob_gradient);
  /// Adds to it, from those of the `outputs`.
  void add_output_gradients(MatrixIn gradients);
  /// Adds that of weight * mu^2.
  void add_preactivation_gradients(float weight);
  void backward() { pass_.backward(); }

 private:
  void read_outputs(const Samples& samples);
  MatrixView head() { return pass_.tape().head(0); }

  const ActionLayout* action_;
  Pass pass_;
  Categorical choices_;
  SquashedGaussian gaussian_;
  Tanh mode_;
  bool is_sampled_ = false;
  Scratch noise_, ranges_, log_probs_, outputs_, option_weights_;
};

}  // namespace canter
