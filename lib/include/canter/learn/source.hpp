#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "canter/env/goals.hpp"
#include "canter/learn/context.hpp"
#include "canter/learn/learner.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/demonstrations.hpp"
#include "canter/replay/transition_store.hpp"

namespace canter {

/// Sums a count over the processes, which is where they meet. All must call it alike.
using Total = std::function<std::int64_t(std::int64_t)>;

/// The step that a source has just observed.
struct StepTaken {
  const Batch& batch;
  std::int64_t steps_before;
  bool may_train;  ///< false while selective sharing holds training back
  Total total;
};

/// What the driver asks of a source of minibatches, such as Rollouts or Replay. One is made from a
/// context and its `Settings::of(options)`, once `with_defaults(options, spec)` has filled those
/// in.
template <class S>
concept MinibatchSource =
    requires(S source, const Batch& batch, std::span<const int> rows, Actions& actions,
             const StepTaken& step, NamedNumbers& metrics, Learner::Histograms& histograms,
             const Archive& archive, const Behavior* behavior, typename S::Settings settings) {
      // Opens each row's transition, with the actions of `behavior` unless that is null.
      source.act(batch, rows, actions, behavior);
      source.observe(batch);      // closes some
      source.scale_rewards(1.0);  // of those that have closed
      { source.exploration() } -> std::same_as<Exploration>;
      { source.collector() } -> std::same_as<Collector&>;

      // How many updates are due. It is empty in the middle of a rollout, where networks must stay.
      { source.updates_due(step) } -> std::same_as<std::optional<std::int64_t>>;
      source.begin_update();  // again, after an interruption
      source.report(metrics, histograms);
      source.end_update();  // also one that has failed for good
      { source.first_update_needs() } -> std::same_as<std::string>;
      { source.needs_whole_episodes() } -> std::same_as<bool>;
      { source.keeps_observations() } -> std::same_as<bool>;  // as the environment gave them
      { source.is_pretraining() } -> std::same_as<bool>;
      { source.fixes_normalizers() } -> std::same_as<bool>;

      source.train_on(std::span<const Trajectory>(), step.total, [] {});

      source.configure(settings);
      source.follow_policy();                             // whose networks have been replaced
      source.restart();                                   // for a new run
      { source.persist(archive) } -> std::same_as<bool>;  // false if it had to start afresh
    };

template <class S>
concept ReplaySource = requires(S source) { source.transitions(); };

}  // namespace canter
