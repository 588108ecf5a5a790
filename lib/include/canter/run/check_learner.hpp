#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "canter/env/vec_env.hpp"
#include "canter/learn/learner.hpp"

namespace canter {

struct CheckLearnerOptions {
  std::int64_t steps = 5000;  ///< of each run; the learner must update in the first half
  Space observation = Space::box(-1, 1, {3});
  Space action = Space::discrete(3);
  bool bootstraps = true;  ///< it learns from the last observation of a truncated episode
};

/// Makes a new learner. A `unique_ptr` will do.
using MakeLearner =
    std::function<std::shared_ptr<Learner>(const EnvSpec& spec, std::uint64_t seed)>;

/// Trains several learners on a tiny task, and throws at the first breach of the contract, by name:
///
/// - updates: it counts updates, and its policy's state changes;
/// - masks: neither training nor its policy takes an illegal action;
/// - saving: a policy that is restored into a new learner acts alike;
/// - seeds: the same seed gives the same bits, and another seed others;
/// - time limits: a truncated episode's last observation counts, and a terminated one's does not;
/// - exact resume: half the steps, a checkpoint and the other half give the bits of the whole run.
void check_learner(const MakeLearner& make, const CheckLearnerOptions& options = {});

/// The task's environments, for a spec that `make` was given.
std::unique_ptr<VecEnv> check_learner_envs(const EnvSpec& spec);

}  // namespace canter
