#include "canter/math/distributions.hpp"

namespace canter {

void MixedDistribution::set(MatrixIn outputs, std::span<const std::uint8_t> masks,
                            VectorIn log_stds) {
  if (choices_ > 0) categorical_.set(outputs.leftCols(outputs.cols() - ranges_), masks);
  if (ranges_ > 0) gaussian_.set(outputs.rightCols(ranges_), log_stds);
}

void MixedDistribution::sample(Rng& rng, Eigen::Ref<Matrix> actions) const {
  if (choices_ > 0) categorical_.sample(rng, actions.leftCols(choices_));
  if (ranges_ > 0) gaussian_.sample(rng, actions.rightCols(ranges_));
}

void MixedDistribution::mode(Eigen::Ref<Matrix> actions) const {
  if (choices_ > 0) categorical_.mode(actions.leftCols(choices_));
  if (ranges_ > 0) gaussian_.mode(actions.rightCols(ranges_));
}

void MixedDistribution::log_probs(MatrixIn actions, Eigen::Ref<Vector> out) const {
  if (ranges_ == 0) return categorical_.log_probs(actions, out);
  gaussian_.log_probs(actions.rightCols(ranges_), out);
  if (choices_ == 0) return;
  categorical_.log_probs(actions.leftCols(choices_), scratch_.vector(out.size()));
  out += scratch_.vector(out.size());
}

double MixedDistribution::entropy() const {
  return (choices_ > 0 ? categorical_.entropy() : 0) + (ranges_ > 0 ? gaussian_.entropy() : 0);
}

void MixedDistribution::backward(MatrixIn actions, VectorIn log_prob_gradients,
                                 float entropy_gradient, Eigen::Ref<Matrix> output_gradients,
                                 VectorView log_std_gradients) const {
  if (choices_ > 0) {
    categorical_.backward(actions.leftCols(choices_), log_prob_gradients, entropy_gradient,
                          output_gradients.leftCols(output_gradients.cols() - ranges_));
  }
  if (ranges_ > 0) {
    gaussian_.backward(actions.rightCols(ranges_), log_prob_gradients, entropy_gradient,
                       output_gradients.rightCols(ranges_), log_std_gradients);
  }
}

}  // namespace canter
