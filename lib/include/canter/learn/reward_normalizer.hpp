#pragma once

#include <optional>
#include <span>
#include <vector>

#include "canter/core/communicator.hpp"
#include "canter/learn/discount.hpp"
#include "canter/policy/range_guard.hpp"
#include "canter/policy/reward_scale.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/reward_filter.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Estimates a RewardScale from transitions as they close. A wild reward has no part in it.
///
/// Rewards such as 1000 ± 1 would bury what differs between actions under what does not. So their
/// mean is a baseline that is taken from each (Naik et al. 2024). That leaves the best policy as it
/// is only if the agent has no say in how long an episode lasts, so it stops once lengths differ.
class RewardNormalizer {
 public:
  RewardNormalizer(int rows, Discount discount);

  void set_discount(Discount discount) { discount_ = discount; }
  /// For the episodes so far.
  float gamma() const { return static_cast<float>(gamma_for(pooled_ ? *pooled_ : sums_)); }
  void begin_episode(int row) { returns_[row] = {}; }
  /// Those of one step.
  void track(std::span<const Earning> earnings, const Occasion& occasion);
  void track(const Trajectory& trajectory);
  /// Rewards that are trained on though they were never earned, as hindsight's. They count toward
  /// the range and the typical reward.
  void track_imagined(std::span<const Outcome> outcomes);
  /// For a learner whose episodes may be cut short in its imagination.
  void forgo_baseline() { may_have_baseline_ = false; }
  std::optional<WildReading> take_wild(bool is_ending);

  /// From now on, `scale` is that of all the processes' rewards up to the last such call.
  void pool(AllGather& ranks);
  RewardScale scale();
  /// Clips rewards that are wild, takes the scale's baseline from them, and divides them by `unit`.
  RewardFilter filter(const RewardScale& scale, double unit) const;

  /// The one reward that there has been, if that makes every policy as good as any other.
  std::optional<double> only_reward() const;
  /// The same, if it looks like a search for a goal: it is 0, or no episode has terminated. It is
  /// over all the processes as of their last meeting, so they agree on it.
  std::optional<double> reward_before_any_goal() const;
  /// The largest magnitude that a return can have, by the rewards so far.
  double largest_return() const;

  /// Goes on from the scale that loaded networks were trained in.
  void restart(const RewardScale& scale);
  /// Goes on as if all the rewards so far had been multiplied by this.
  void rescale(double factor);
  void persist(const Archive& archive);

 private:
  /// One agent's, since its episode began.
  struct RunningReturn {
    double sum = 0;        // G = gamma * G + r
    double deviation = 0;  // D, the same of r - origin
    double weight = 0;     // H, the same of 1
    double length = 0;
  };

  struct Sums {
    double returns = 0;  // the count of G, which includes a loaded policy's
    double gg = 0;
    double rewards = 0;  // the count of the next ones, which are about the origin
    double origin = 0;
    double r = 0, rr = 0, dd = 0, dh = 0, hh = 0;
    double nonzero = 0;
    double nonzero_squares = 0;
    double longest_episode = 0;
    double shortest_terminated = 0;  // 0 if none has
    double least_held = 0;           // which serves as the unit until a reward is counted

    Sums about(double new_origin) const;
    void add(const Sums& other);
    bool has_fixed_length() const {
      return shortest_terminated == 0 || shortest_terminated == longest_episode;
    }
  };

  void add(RunningReturn& running, double reward, Ending ending);
  double gamma_for(const Sums& sums) const;
  double horizon(const Sums& sums) const;

  Discount discount_;
  std::vector<RunningReturn> returns_;
  Sums sums_;
  std::optional<Sums> pooled_;
  RangeGuard guard_;
  bool may_have_baseline_ = true;
  bool needs_baseline_ = false;
};

}  // namespace canter
