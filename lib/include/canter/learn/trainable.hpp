#pragma once

#include <memory>
#include <optional>
#include <type_traits>

#include "canter/core/sums.hpp"
#include "canter/learn/microbatches.hpp"
#include "canter/learn/optimizers.hpp"

namespace canter {

/// Networks with their optimisers, their clipping and, if asked, a target copy. An algorithm holds
/// one or more, from Driver::trainable. Groups of agents, threads and other processes end here.
///
/// `Rows` is a microbatch on its way through the networks, such as ActorCriticRows or QRows.
template <class Rows>
class Trainable {
 public:
  explicit Trainable(std::shared_ptr<Optimizers> optimizers) : optimizers_(std::move(optimizers)) {}

  /// Accumulates a minibatch's gradient. `loss(rows)` sets the gradients of some of its rows, and
  /// returns a struct of doubles: its terms, summed over those rows. This returns their means.
  template <class Loss>
  auto backward(typename Rows::Minibatch& minibatch, const Loss& loss) {
    struct Sums {
      std::invoke_result_t<Loss, Rows&> terms{};
      double extra = 0;
    };
    using Numbers = decltype(as_numbers(Sums()));
    LearnerContext& context = optimizers_->context();
    Workspace& workspace = divide(minibatch);
    const int lanes = context.pool->size();
    workspace.sums.assign(lanes * Numbers().size(), 0);
    const std::function<void()> none;
    workspace.microbatches.run(
        [&](int thread, const Microbatches::Part& part) {
          Rows& rows = workspace.rows(part.group, thread);
          rows.forward(minibatch, part.slice);
          Sums own{.terms = loss(rows)};
          if constexpr (takes_extra_loss) {
            own.extra = rows.backward();
          } else {
            rows.backward();
          }
          const Numbers sums = as_numbers(own);
          for (std::size_t i = 0; i < sums.size(); ++i)
            workspace.sums[thread * sums.size() + i] += sums[i];
        },
        context.has_stepped ? none : *context.heartbeat);

    const auto count = static_cast<double>(minibatch.rows);
    Numbers means{};
    for (std::size_t i = 0; i < workspace.sums.size(); ++i)
      means[i % means.size()] += workspace.sums[i] / std::max(1.0, count);
    optimizers_->average(count, workspace.group_rows, means);
    if (takes_extra_loss && context.extra_loss) context.metrics.add("extra_loss", means.back());
    return std::bit_cast<Sums>(means).terms;
  }

  /// One step of the optimisers along that gradient, once it has been clipped.
  void step() { optimizers_->step(); }
  /// Follows a step, on a minibatch that had this KL divergence from the policy that played. Later
  /// steps shrink while that is over the option `desired_kl`, and grow back while it is under.
  void adapt_actor_step(double kl) { optimizers_->adapt_actor_step(kl); }
  void clear_gradients() { optimizers_->clear_gradients(); }

  /// target = (1 - tau) * target + tau * networks, for each multiple of `interval` that `age` has
  /// passed since the last call.
  void update_target(float tau, std::int64_t interval, std::int64_t age) {
    optimizers_->update_target(tau, interval, age);
  }
  /// The same, once.
  void blend_target(float tau) { optimizers_->blend_target(tau); }

  /// The same networks and optimisers, for a second loss that has other rows.
  template <class Other>
  Trainable<Other> with_rows() const {
    return Trainable<Other>(optimizers_);
  }
  /// Forgets the optimisers' moments.
  void restart() { optimizers_->restart(); }

 private:
  static constexpr bool takes_extra_loss =
      !std::is_void_v<decltype(std::declval<Rows>().backward())>;

  struct Workspace {
    int generation;
    Microbatches microbatches;
    PerThread<Rows> rows;
    std::vector<double> group_rows{};
    std::vector<double> sums{};  // of each thread's terms
  };

  Workspace& divide(const typename Rows::Minibatch& minibatch) {
    LearnerContext& context = optimizers_->context();
    if (!workspace_ || workspace_->generation != optimizers_->generation()) {
      workspace_ = std::make_shared<Workspace>(Workspace{
          .generation = optimizers_->generation(),
          .microbatches = {*context.policy, *context.pool},
          .rows = {*context.policy, *context.pool,
                   [&](int group, int thread) { return Rows(*optimizers_, group, thread); }}});
    }
    workspace_->microbatches.clear();
    workspace_->group_rows.clear();
    Index entries = 0;
    for (const Slice slice : minibatch.slices) entries += slice.rows;
    // A loss from outside need not be a sum over rows, nor safe on other threads.
    const Microbatches::Cutting cutting{
        .is_whole = takes_extra_loss && context.extra_loss,
        .rows_each = ceil_div(minibatch.rows, std::max<Index>(1, entries))};
    for (int group = 0; group < std::ssize(minibatch.slices); ++group) {
      const Slice slice = minibatch.slices[group];
      workspace_->microbatches.add(group, slice, cutting,
                                   [&](Index place) { return minibatch.boundary(group, place); });
      workspace_->group_rows.push_back(static_cast<double>(slice.rows));
    }
    return *workspace_;
  }

  std::shared_ptr<Optimizers> optimizers_;
  std::shared_ptr<Workspace> workspace_;  // so that its destructor is compiled only with `divide`
};

}  // namespace canter
