#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "canter/learn/context.hpp"

namespace canter {

struct TrainableOptions {
  std::string name = "networks";     ///< in a checkpoint
  std::vector<std::string> roles{};  ///< of the policy's networks; if empty, all
  bool has_target = false;
  std::vector<std::string> more_targets{};  ///< roles that it does not train, but has targets of
};

/// The state of a Trainable: an optimiser for each of its networks in each group, and their
/// targets.
class Optimizers {
 public:
  /// The context must outlive this.
  Optimizers(LearnerContext& context, TrainableOptions options);

  const std::string& name() const { return options_.name; }
  LearnerContext& context() const { return *context_; }
  /// It changes when the networks are replaced, which ends every pass through them.
  int generation() const { return generation_; }
  /// Null if it has none.
  const GroupNetworks* target(int group) const {
    return targets_.empty() ? nullptr : &targets_[group];
  }

  /// Starts afresh, on the networks that the policy has now.
  void restart();
  /// Takes up the context's settings, and keeps the moments.
  void configure();

  /// Follows a backward pass over `rows` rows, `group_rows` of them in each group. The gradients
  /// and the `means` become those of all the processes' rows, in one exchange.
  void average(double rows, std::span<double> group_rows, std::span<double> means);
  /// Clipped to one norm over all the networks. A group that had no rows takes no step, not even by
  /// its momentum.
  void step();
  void adapt_actor_step(double kl);
  void clear_gradients();

  void update_target(float tau, std::int64_t interval, std::int64_t age);
  void blend_target(float tau);

  /// Under its own name.
  void persist(const Archive& parent);

 private:
  struct Member {
    int group;
    Network* network;
    std::unique_ptr<Optimizer> optimizer;
    double squares = 0;  // of its gradient
  };

  template <class Visit>
  void for_each_moving(const Visit& visit);

  LearnerContext* context_;
  TrainableOptions options_;
  int generation_ = 0;
  bool is_concurrent_ = true;
  double actor_share_ = 1;      // of the step size, for all but critics
  std::string_view norm_name_;  // in reports
  std::vector<Member> members_;
  std::vector<bool> has_gradient_;  // by group
  std::vector<GroupNetworks> targets_;
  std::vector<std::pair<Network*, const Network*>> followers_;  // each target, and its original
  std::int64_t target_age_ = -1;  // when they last moved; negative while they are new
  std::vector<float> exchanged_;
};

}  // namespace canter
