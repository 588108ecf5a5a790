#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "canter/core/thread_pool.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

inline void require_finite(double value, std::string_view what) {
  if (is_finite(static_cast<float>(value))) return;
  fail<NumericError>("the {} is {}, so no step was taken on it", what,
                     describe_nonfinite(static_cast<float>(value)));
}

/// An optimiser for each of a policy's networks. The policy and the pool must outlive this.
class Optimizers {
 public:
  Optimizers(NeuralPolicy& policy, ThreadPool& pool, const OptimizerSpec& spec)
      : pool_(&pool), has_gradient_(policy.n_groups()) {
    policy.set_threads(pool.size());
    double weights = 0;
    for (int group = 0; group < policy.n_groups(); ++group) {
      is_concurrent_ = is_concurrent_ && policy.networks(group).piece_rows() > 0;
      weights += policy.networks(group).multiply_adds();
      for (const auto& network : policy.networks(group).networks) {
        members_.push_back(
            {.group = group, .network = network.get(), .optimizer = network->optimizer(spec)});
      }
    }
    is_concurrent_ = is_concurrent_ && weights >= 30'000;  // fewer take less than handing them over
  }

  /// Takes each group's rows in a minibatch, and returns their sum over the groups and processes. A
  /// group that has none anywhere takes no step, not even by its momentum.
  float count_rows(std::span<double> rows, Communicator* ranks) {
    sum_over(ranks, rows);
    for (std::size_t group = 0; group < rows.size(); ++group)
      has_gradient_[group] = has_gradient_[group] || rows[group] > 0;
    return static_cast<float>(std::max(1.0, std::reduce(rows.begin(), rows.end())));
  }

  /// One step, clipped to one norm over all the networks. Returns the norm before clipping.
  double descend(float rate, float critic_rate, std::optional<float> max_norm,
                 Communicator* ranks) {
    for (const Member& member : members_) {
      if (ranks != nullptr && has_gradient_[member.group]) member.network->sum_gradients(*ranks);
    }
    for_each_moving(
        [](Member& member) { member.squares = member.network->squared_gradient_norm(); });
    double squares = 0;
    for (const Member& member : members_)
      squares += has_gradient_[member.group] ? member.squares : 0;
    require_finite(squares, "gradient");
    const double norm = std::sqrt(squares);
    const float scale = max_norm ? clipping_scale(norm, *max_norm) : 1;
    for_each_moving([&](const Member& member) {
      member.optimizer->step(member.network->spec().role == "critic" ? critic_rate : rate, scale);
    });
    has_gradient_.assign(has_gradient_.size(), false);
    return norm;
  }

  void clear_gradients() {
    for (const Member& member : members_) member.network->clear_gradients();
    has_gradient_.assign(has_gradient_.size(), false);
  }

  void persist(const Archive& archive) {
    for (const Member& member : members_)
      archive[member.group](member.network->spec().role, *member.optimizer);
  }

 private:
  struct Member {
    int group;
    Network* network;
    std::unique_ptr<Optimizer> optimizer;
    double squares = 0;  // of its gradient
  };

  /// Those with a gradient: side by side, where the networks leave threads to their caller.
  template <class Visit>
  void for_each_moving(const Visit& visit) {
    const auto step = [&](int /*thread*/, Index i) {
      if (has_gradient_[members_[i].group]) visit(members_[i]);
    };
    if (is_concurrent_) return pool_->for_each(std::ssize(members_), step);
    for (Index i = 0; i < std::ssize(members_); ++i) step(0, i);
  }

  ThreadPool* pool_;
  bool is_concurrent_ = true;
  std::vector<Member> members_;
  std::vector<bool> has_gradient_;  // by group
};

}  // namespace canter
