#pragma once

#include <memory>
#include <vector>

#include "canter/env/spec.hpp"
#include "canter/nn/network.hpp"
#include "canter/policy/encoder.hpp"

namespace canter {

/// How unlike the earlier observations one is (Burda et al. 2019, section 2.2). A predictor learns
/// to give what a fixed random network gives, and errs most where it has been trained least:
///   novelty(o) = |predictor(o) - target(o)|^2 / the mean of that over the whole run.
/// So it fades as the predictor learns.
class Novelty {
 public:
  Novelty(const AgentSpec& agent, Rng& rng);

  /// A step is `add` for each of its observations, `measure`, and then `take_next` for each.
  void add(Observation observation);
  void measure();
  double take_next() { return novelties_[taken_++]; }

  void persist(const Archive& archive);

 private:
  Inputs inputs_from(Index first);
  void train();

  Encoder encoder_;
  std::unique_ptr<Network> target_;
  std::unique_ptr<Network> predictor_;
  std::unique_ptr<Optimizer> optimizer_;
  std::unique_ptr<Tape> targets_;
  std::unique_ptr<Tape> predictions_;
  std::vector<Tensor> inputs_;  // of the observations that have not been trained on
  std::vector<TensorView> views_;
  Index measured_ = 0;  // among those
  std::vector<double> novelties_;
  std::size_t taken_ = 0;
  double count_ = 0;
  double mean_error_ = 0;
};

}  // namespace canter
