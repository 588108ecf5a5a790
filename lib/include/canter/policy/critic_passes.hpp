#pragma once

#include <vector>

#include "canter/policy/group_networks.hpp"

namespace canter {

/// Which of several critics gives an action's value.
enum class Pooling : std::uint8_t { lowest, first, mean };

/// One thread's passes through the critics of a QActorCritic. A critic reads the action's ranges as
/// its last input. It gives atoms (its value, or quantiles) for each option of each choice, as a
/// branching Q-network does; with no choices there is one option.
class CriticPasses {
 public:
  /// Those in `holder`, which is the `group` itself or its targets.
  CriticPasses(const GroupNetworks& group, const GroupNetworks& holder, int thread);

  int size() const { return static_cast<int>(passes_.size()); }
  Index options() const { return options_; }
  Index atoms() const { return atoms_; }

  /// Writes their last input, if they have one.
  static void set_ranges(MatrixIn ranges, Samples& samples) {
    if (ranges.cols() > 0) samples.inputs.back().matrix() = ranges;
  }

  void infer(const Samples& samples);
  void forward(const Samples& samples);
  /// A row has each option's atoms in turn.
  MatrixView outputs(int critic) { return passes_[critic].tape().head(0); }
  MatrixView gradients(int critic) { return passes_[critic].tape().gradient(0); }
  /// Adds to their weights' gradients.
  void backward();

  /// Runs those that it needs, and gives each row's value for each option.
  MatrixView values(const Samples& samples, Pooling pooling, bool for_backward);
  /// From those values' gradients to the ranges', with the weights' left alone.
  void backward_to_ranges(MatrixIn value_gradients, MatrixView range_gradients);

 private:
  int used() const { return pooling_ == Pooling::first ? 1 : size(); }

  std::vector<Pass> passes_;
  Index options_;
  Index atoms_;
  Pooling pooling_ = Pooling::lowest;
  Scratch values_;
  std::vector<int> lowest_;  // the critic that gave each value
};

}  // namespace canter
