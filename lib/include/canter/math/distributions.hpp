#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "canter/core/array.hpp"
#include "canter/core/random.hpp"

namespace canter {

/// A distribution over actions for each row of a batch. An action is a row of floats: the numbers
/// themselves, or the positions of the choices, counted from 0.
class Distribution {
 public:
  virtual ~Distribution() = default;

  virtual void sample(Rng& rng, Eigen::Ref<Matrix> actions) const = 0;
  virtual void mode(Eigen::Ref<Matrix> actions) const = 0;
  virtual void log_probs(MatrixIn actions, Eigen::Ref<Vector> out) const = 0;
  /// Summed over the rows.
  virtual double entropy() const = 0;
};

/// Independent categorical choices, one for each of `counts`, with illegal ones masked out
/// (Huang and Ontañón 2022): they have probability 0 and their logits get no gradient.
class Categorical final : public Distribution {
 public:
  explicit Categorical(std::span<const int> counts) : counts_(counts.begin(), counts.end()) {}

  /// `masks` has a byte for each logit, or is empty. Every choice needs one legal option.
  void set(MatrixIn logits, std::span<const std::uint8_t> masks = {}) {
    rows_ = logits.rows();
    width_ = logits.cols();
    log_probs_.assign(logits);
    VectorView log_probs = log_probs_.vector(logits.size());
    VectorView probs = probs_.vector(logits.size());
    VectorView sums = sums_.vector(rows_ * std::ssize(counts_));
    VectorView logs = log_sums_.vector(sums.size());

    // A log-softmax, with exp and log over whole arrays so that narrow rows vectorise too.
    for (Index i = 0; i < std::ssize(masks); ++i) {
      log_probs[i] = masks[i] != 0 ? log_probs[i] : illegal;
    }
    for_each_choice([&](Index /*choice*/, Index begin, Index end) {
      float largest = log_probs[begin];  // without max_element's branch, which is a coin toss
      for (Index i = begin + 1; i < end; ++i) largest = std::max(largest, log_probs[i]);
      for (Index i = begin; i < end; ++i) log_probs[i] -= largest;
    });
    for (Index i = 0; i < probs.size(); ++i) probs[i] = std::max(log_probs[i], underflow);
    exp_of_each(probs);
    for_each_choice([&](Index choice, Index begin, Index end) {
      float sum = 0;
      for (Index i = begin; i < end; ++i) sum += probs[i];
      logs[choice] = sums[choice] = sum;
    });
    log_of_each(logs);

    for_each_choice([&](Index choice, Index begin, Index end) {
      const float sum = sums[choice];
      const float log = logs[choice];
      for (Index i = begin; i < end; ++i) {
        probs[i] = log_probs[i] < underflow ? 0 : probs[i] / sum;
        log_probs[i] -= log;
      }
    });
  }

  ConstMatrixView probs() const { return {probs_.data(), rows_, width_}; }
  /// Of every option. An illegal one's is finite, so that p * log p is 0.
  ConstMatrixView logs() const { return {log_probs_.data(), rows_, width_}; }

  void sample(Rng& rng, Eigen::Ref<Matrix> actions) const override {
    for_each_action(actions, [&](float& action, const float* probs, const float* /*logs*/, int n) {
      float mass = rng.uniform();
      int last_legal = 0;            // where rounding leaves some mass over
      for (int i = 0; i < n; ++i) {  // to the end, since a branch out would be a coin toss
        last_legal = std::max(last_legal, i * int{mass >= 0} * int{probs[i] > 0});
        mass -= probs[i];
      }
      action = static_cast<float>(last_legal);
    });
  }

  void mode(Eigen::Ref<Matrix> actions) const override {
    for_each_action(actions, [](float& action, const float* /*probs*/, const float* logs, int n) {
      action = static_cast<float>(std::max_element(logs, logs + n) - logs);
    });
  }

  void log_probs(MatrixIn actions, Eigen::Ref<Vector> out) const override {
    const float* logs = log_probs_.data();
    for (Index row = 0; row < rows_; ++row) {
      out[row] = 0;
      for (Index k = 0; k < std::ssize(counts_); logs += counts_[k++]) {
        out[row] += logs[static_cast<int>(actions(row, k))];
      }
    }
  }

  double entropy() const override {
    return -dot({probs_.data(), rows_ * width_}, {log_probs_.data(), rows_ * width_});
  }

  /// The logits' gradient, from those of each row's log-probability, g, and of the entropy, h:
  ///   d/dz_i = g * ([i = a] - p_i) - h * p_i * (log p_i + H).
  void backward(MatrixIn actions, VectorIn log_prob_gradients, float entropy_gradient,
                Eigen::Ref<Matrix> logit_gradients) const {
    const float* probs = probs_.data();
    const float* logs = log_probs_.data();
    for (Index row = 0; row < rows_; ++row) {
      const float g = log_prob_gradients[row];
      float* out = &logit_gradients(row, 0);
      for (Index k = 0; k < std::ssize(counts_); ++k) {
        const int n = counts_[k];
        float entropy = 0;
        for (int i = 0; i < n; ++i) entropy -= probs[i] * logs[i];
        for (int i = 0; i < n; ++i) {
          out[i] = -probs[i] * g - probs[i] * entropy_gradient * (logs[i] + entropy);
        }
        out[static_cast<int>(actions(row, k))] += g;
        probs += n, logs += n, out += n;
      }
    }
  }

 private:
  static constexpr float illegal = -1e30F;  // finite, so that 0 * log p is 0
  static constexpr float underflow = -60;   // smaller probabilities are 0, and never denormal

  template <class Visit>
  void for_each_choice(Visit visit) const {
    if (counts_.size() == 1 && width_ <= 6) return for_each_narrow_row<6>(visit);
    for (Index row = 0, choice = 0, begin = 0; row < rows_; ++row) {
      for (const int n : counts_) {
        visit(choice++, begin, begin + n);
        begin += n;
      }
    }
  }

  /// A loop over a few choices costs more than its body, unless its length is a constant.
  template <Index Width, class Visit>
  void for_each_narrow_row(Visit visit) const {
    if constexpr (Width > 1) {
      if (width_ < Width) return for_each_narrow_row<Width - 1>(visit);
    }
    for (Index row = 0; row < rows_; ++row) visit(row, row * Width, row * Width + Width);
  }

  template <class Visit>
  void for_each_action(Eigen::Ref<Matrix>& actions, Visit visit) const {
    for (Index row = 0, begin = 0; row < rows_; ++row) {
      for (Index k = 0; k < std::ssize(counts_); begin += counts_[k++]) {
        visit(actions(row, k), probs_.data() + begin, log_probs_.data() + begin, counts_[k]);
      }
    }
  }

  std::vector<int> counts_;
  Index rows_ = 0;
  Index width_ = 0;
  Scratch log_probs_;
  Scratch probs_;
  Scratch sums_;
  Scratch log_sums_;
};

/// A diagonal Gaussian with a mean for each row, and one standard deviation for each dimension.
class Gaussian final : public Distribution {
 public:
  void set(MatrixIn means, VectorIn log_stds) {
    rows_ = means.rows();
    width_ = means.cols();
    means_.assign(means);
    const float* first = log_stds.data();
    if (std::equal(first, first + width_, log_stds_.begin(), log_stds_.end()))
      return;  // as in a rollout
    log_stds_.assign(first, first + width_);
    std::copy_n(first, width_, stds_.reserve(width_));
    exp_of_each(stds_.vector(width_));
    log_normalizer_ =
        std::accumulate(first, first + width_, 0.0F) + static_cast<float>(width_) * log_root_two_pi;
  }

  void sample(Rng& rng, Eigen::Ref<Matrix> actions) const override {
    for (Index row = 0; row < rows_; ++row) {
      for (Index k = 0; k < width_; ++k) actions(row, k) = mean(row, k) + sigma(k) * rng.normal();
    }
  }

  void mode(Eigen::Ref<Matrix> actions) const override {
    for (Index row = 0; row < rows_; ++row) std::copy_n(&mean(row, 0), width_, &actions(row, 0));
  }

  /// log p = -sum_k (z_k^2 / 2 + log sigma_k + log(2 pi) / 2),  z = (a - mu) / sigma.
  void log_probs(MatrixIn actions, Eigen::Ref<Vector> out) const override {
    std::fill_n(out.data(), rows_, -log_normalizer_);
    for (Index k = 0; k < width_; ++k) {
      const float precision = 1 / sigma(k);
      for (Index row = 0; row < rows_; ++row) {
        const float z = (actions(row, k) - mean(row, k)) * precision;
        out[row] -= 0.5F * (z * z);
      }
    }
  }

  double entropy() const override {
    return static_cast<double>(rows_) * (log_normalizer_ + 0.5 * static_cast<double>(width_));
  }

  /// From the gradients of each row's log-probability, g, and of the entropy, h:
  ///   d/dmu = g * z / sigma,   d/dlog sigma = sum over rows of g * (z^2 - 1) + h.
  void backward(MatrixIn actions, VectorIn log_prob_gradients, float entropy_gradient,
                Eigen::Ref<Matrix> mean_gradients, Eigen::Ref<Vector> log_std_gradients) const {
    for (Index k = 0; k < width_; ++k) {
      const float precision = 1 / sigma(k);
      float sum = 0;
      for (Index row = 0; row < rows_; ++row) {
        const float z = (actions(row, k) - mean(row, k)) * precision;
        mean_gradients(row, k) = log_prob_gradients[row] * z * precision;
        sum += log_prob_gradients[row] * (z * z - 1);
      }
      log_std_gradients[k] = sum + entropy_gradient * static_cast<float>(rows_);
    }
  }

 private:
  static constexpr float log_root_two_pi = 0.91893853F;

  const float& mean(Index row, Index k) const { return means_.data()[row * width_ + k]; }
  float sigma(Index k) const { return stds_.data()[k]; }

  Index rows_ = 0;
  Index width_ = 0;
  float log_normalizer_ = 0;
  Scratch means_;
  Scratch stds_;
  std::vector<float> log_stds_;
};

/// Choices beside ranges, all independent. An action's row has the choices and then the ranges, and
/// a row of outputs has the logits and then the means. Either kind may be absent.
class MixedDistribution final : public Distribution {
 public:
  MixedDistribution(std::span<const int> counts, Index ranges)
      : categorical_(counts), choices_(std::ssize(counts)), ranges_(ranges) {}

  const Categorical& categorical() const { return categorical_; }

  void set(MatrixIn outputs, std::span<const std::uint8_t> masks, VectorIn log_stds);
  void sample(Rng& rng, Eigen::Ref<Matrix> actions) const override;
  void mode(Eigen::Ref<Matrix> actions) const override;
  void log_probs(MatrixIn actions, Eigen::Ref<Vector> out) const override;
  double entropy() const override;
  void backward(MatrixIn actions, VectorIn log_prob_gradients, float entropy_gradient,
                Eigen::Ref<Matrix> output_gradients, VectorView log_std_gradients) const;

 private:
  Categorical categorical_;
  Gaussian gaussian_;
  Index choices_;
  Index ranges_;
  mutable Scratch scratch_;
};

}  // namespace canter
