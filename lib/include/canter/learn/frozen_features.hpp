#pragma once

#include <span>
#include <vector>

#include "canter/policy/neural_policy.hpp"

namespace canter {

/// What a policy's frozen encoders make of each row's observation. Each is read once, whether it is
/// first needed as the end of one transition or as the start of the next.
class FrozenFeatures {
 public:
  /// Whether every network of the policy has such an encoder.
  static bool suit(const NeuralPolicy& policy);
  static std::uint32_t checksum(const NeuralPolicy& policy);

  static Space space(Index width);

  /// The policy must outlive this, and keep its networks.
  explicit FrozenFeatures(NeuralPolicy& policy);

  /// The policy's, with features for observations.
  const EnvSpec& spec() const { return spec_; }

  /// Encodes what closes the transitions of the rows that `is_open`.
  template <class IsOpen>
  void observe(const Batch& batch, const IsOpen& is_open) {
    std::ranges::fill(is_known_, 0);
    for (const Moment moment : {Moment::final, Moment::current}) {
      rows_.clear();
      for (int row = 0; row < batch.rows(); ++row) {
        const bool goes_on = batch.must_act(row) && !batch.ended(row);
        if (is_open(row) && (moment == Moment::final ? batch.truncated(row) : goes_on))
          rows_.push_back(row);
      }
      encode(batch, moment);
    }
  }
  /// Encodes those of the rows that `observe` has not.
  void act(const Batch& batch, std::span<const int> rows);

  /// After either, with its mask.
  Observation operator()(int row, Moment moment) const {
    return {tables_[2 * layout_[row].block + static_cast<int>(moment)], layout_[row].index};
  }

  /// With features for observations.
  Trajectory encoded(const Trajectory& trajectory, const std::function<void()>& heartbeat = {});

  void persist(const Archive& archive);

 private:
  struct Group {
    Samples samples;
    std::vector<Pass> passes;
  };

  /// Those of `rows_`.
  void encode(const Batch& batch, Moment moment);
  /// Calls `write(i)` for where the features of the group's i-th sample go.
  template <class Write>
  void run(Group& group, const Write& write);

  NeuralPolicy* policy_;
  EnvSpec spec_;
  Layout layout_;
  std::vector<Group> groups_;
  std::vector<Observations> tables_;    // by block and moment
  std::vector<std::uint8_t> is_known_;  // each row's current one
  std::vector<int> rows_;
  std::vector<int> of_group_;
  Scratch features_;
};

}  // namespace canter
