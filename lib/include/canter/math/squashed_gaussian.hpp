#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "canter/core/array.hpp"

namespace canter {

/// tanh u for a matrix of u, with its derivative. That is taken from e = exp(-2|u|), and not as
/// 1 - tanh^2 u, which rounds to 0 from |u| = 9 on.
class Tanh {
 public:
  void set(MatrixIn inputs) {
    rows_ = inputs.rows();
    width_ = inputs.cols();
    inputs_.assign(inputs);
    const float* u = inputs_.data();
    VectorView e = exponentials_.vector(inputs.size());
    for (Index i = 0; i < e.size(); ++i) e[i] = std::max(-2 * std::abs(u[i]), underflow);
    exp_of_each(e);
    float* values = values_.reserve(e.size());
    float* slopes = slopes_.reserve(e.size());
    for (Index i = 0; i < e.size(); ++i) {
      values[i] = std::copysign((1 - e[i]) / (1 + e[i]), u[i]);
      slopes[i] = 4 * e[i] / ((1 + e[i]) * (1 + e[i]));
    }
  }

  ConstMatrixView values() const { return {values_.data(), rows_, width_}; }
  ConstMatrixView slopes() const { return {slopes_.data(), rows_, width_}; }
  /// Flat:  ln(1 - tanh^2 u) = 2 (ln 2 - u - softplus(-2u)), which is the same for -u.
  void log_slopes(VectorView out) const {
    for (Index i = 0; i < out.size(); ++i) out[i] = 1 + exponentials_.data()[i];
    log_of_each(out);
    for (Index i = 0; i < out.size(); ++i)
      out[i] = 2 * (std::numbers::ln2_v<float> - std::abs(inputs_.data()[i]) - out[i]);
  }

 private:
  static constexpr float underflow = -40;  // so that no gradient through it is denormal

  Index rows_ = 0;
  Index width_ = 0;
  Scratch inputs_, exponentials_, values_, slopes_;
};

/// One sample for each row of  a = tanh(u),  u = mu + sigma * noise  (Haarnoja et al. 2018, eq.
/// 20).
class SquashedGaussian {
 public:
  static constexpr float lowest_log_std = -20;
  static constexpr float highest_log_std = 2;

  /// `noise` is standard normal.
  void set(MatrixIn means, MatrixIn log_stds, MatrixIn noise) {
    const Index size = means.size();
    log_stds_.assign(log_stds);
    offsets_.assign(noise);
    terms_.assign(means);
    VectorView sigmas = sigmas_.vector(size);
    float* offsets = offsets_.data();
    float* densities = densities_.reserve(size);
    for (Index i = 0; i < size; ++i) {
      sigmas[i] = std::min(std::max(log_stds_.data()[i], lowest_log_std), highest_log_std);
      densities[i] = -0.5F * (offsets[i] * offsets[i]) - sigmas[i] - log_root_two_pi;
    }
    exp_of_each(sigmas);
    float* terms = terms_.data();
    for (Index i = 0; i < size; ++i) terms[i] += offsets[i] *= sigmas[i];
    squashed_.set(terms_.matrix(means.rows(), means.cols()));

    squashed_.log_slopes(terms_.vector(size));
    float* log_probs = log_probs_.reserve(means.rows());
    for (Index row = 0, i = 0; row < means.rows(); ++row) {
      log_probs[row] = 0;
      for (Index k = 0; k < means.cols(); ++k, ++i) log_probs[row] += densities[i] - terms[i];
    }
  }

  ConstMatrixView actions() const { return squashed_.values(); }
  /// log pi(a) = sum_k log N(u_k; mu_k, sigma_k) - log(1 - tanh^2 u_k)    (eq. 21).
  ConstVectorView log_probs() const { return {log_probs_.data(), actions().rows()}; }

  /// With the noise held still, from the gradients of the actions, g, and of each log pi, h:
  ///   d/dmu = g * (1 - a^2) + 2 * h * a,    d/dlog sigma = d/dmu * sigma * noise - h.
  void backward(MatrixIn action_gradients, float log_prob_gradient,
                Eigen::Ref<Matrix> mean_gradients, Eigen::Ref<Matrix> log_std_gradients) const {
    const ConstMatrixView a = actions();
    for (Index row = 0, i = 0; row < a.rows(); ++row) {
      for (Index k = 0; k < a.cols(); ++k, ++i) {
        const float of_mean = action_gradients(row, k) * squashed_.slopes()(row, k) +
                              2 * log_prob_gradient * a(row, k);
        const float log_std = log_stds_.data()[i];
        const bool is_clamped = log_std < lowest_log_std || log_std > highest_log_std;
        mean_gradients(row, k) = of_mean;
        log_std_gradients(row, k) =
            is_clamped ? 0 : of_mean * offsets_.data()[i] - log_prob_gradient;
      }
    }
  }

 private:
  static constexpr float log_root_two_pi = 0.91893853F;

  Scratch log_stds_;  // before they are clamped
  Scratch offsets_;   // sigma * noise
  Scratch sigmas_, terms_, densities_, log_probs_;
  Tanh squashed_;
};

}  // namespace canter
