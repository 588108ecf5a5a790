#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "canter/core/communicator.hpp"
#include "canter/learn/reward_normalizer.hpp"
#include "canter/replay/collector.hpp"

namespace canter {

class Novelty;

/// A bonus for reaching observations that are new, by random network distillation (Burda et al.
/// 2019). It is measured in the environment's own rewards, so that their units do not matter.
class Curiosity {
 public:
  /// It keeps a real reward worth more than wandering.
  static constexpr double usual_weight = 0.5;

  /// `earlier` holds the rewards that the learner has had so far, if any.
  Curiosity(const EnvSpec& spec, Rng& rng, const RewardScale& earlier);
  ~Curiosity();
  Curiosity(Curiosity&& other) noexcept;
  Curiosity& operator=(Curiosity&& other) noexcept;

  /// A reward of the environment's, or a bonus of the user's.
  void track(double reward);
  void pool(AllGather& ranks);

  /// Until a reward has been other than 0, bonuses are paid in units of 1. Once, after that, this
  /// gives the true unit: all the rewards that have been stored must be multiplied by it.
  std::optional<double> take_first_unit();

  /// Before the collector takes the step, adds to each transition that closes
  ///   weight * unit * novelty(next observation) / 100,
  /// where novelty starts at about 1. Returns the mean bonus, if any transition closes.
  std::optional<double> pay(float weight, const Batch& batch, Collector& collector);

  void persist(const Archive& archive);

 private:
  /// Of the sizes of the rewards that are not 0. Their geometric mean is hardly moved by a wild
  /// one.
  struct Sizes {
    double count = 0;
    double sum_of_logs = 0;
  };

  double unit() const;

  std::vector<Novelty> blocks_;  // for each set of agents with equal spaces
  Sizes own_;
  Sizes of_other_ranks_;
  bool knows_unit_;
  std::vector<int> rows_;
};

}  // namespace canter
