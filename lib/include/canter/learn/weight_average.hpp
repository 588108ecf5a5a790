#pragma once

#include <cstdint>
#include <memory>

#include "canter/policy/neural_policy.hpp"

namespace canter {

/// A policy whose weights are an average of another's over its recent updates, and which reads that
/// one's normalisers. Update t counts by t^(1 / span - 1), as in Karras et al. 2024, so the average
/// reaches back over the same share of a run of any length.
class WeightAverage {
 public:
  /// `trained` must outlive this.
  WeightAverage(NeuralPolicy& trained, int threads);

  /// It stays at one address.
  NeuralPolicy& policy() { return *average_->as_neural(); }

  /// Follows each update.
  void add(float span);
  /// Starts afresh, from the trained policy as it is now.
  void restart();

  /// Whether weights from outside have been loaded into it since it started.
  bool was_loaded() { return count_loads() != loads_; }
  /// Starts afresh, and has training go on from the weights that it has now.
  void pass_on();

  /// Takes the first process's weights.
  void join(Communicator& ranks);

  /// The counts. Its weights are saved as the learner's policy.
  void persist(const Archive& archive);

 private:
  std::int64_t count_loads();

  NeuralPolicy* trained_;
  std::unique_ptr<Policy> average_;
  std::int64_t updates_ = 0;
  std::int64_t averaged_ = 0;  // of those
  std::int64_t loads_ = 0;
};

}  // namespace canter
