#pragma once

#include "canter/learn/learner.hpp"
#include "run/step_ring.hpp"

namespace canter {

/// Takes a learner through steps that were played elsewhere. It keeps a batch of its own, in which
/// an episode that has missed a step starts anew, so that no transition spans the gap.
class Follower {
 public:
  Follower(Learner& learner, const EnvSpec& spec) : learner_(&learner), batch_(spec) {}

  /// Returns whether the learner, `in_haste`, has left its updates out.
  bool take(const StepRing::Step& step, bool in_haste) {
    if (!std::exchange(is_whole_, false) || !step.follows || !learner_->clock().is_at(batch_))
      batch_.restart();
    copy_requests(step.before);
    learner_->follow(batch_, step.behavior);

    batch_.next_step();
    copy_outcomes(step.after);
    copy_requests(step.after);
    const bool has_hurried = in_haste && learner_->observe_in_haste(batch_);
    if (!in_haste) learner_->observe(batch_);
    is_whole_ = true;
    return has_hurried;
  }

 private:
  void copy_outcomes(const Batch& from) {
    for (int env = 0; env < from.spec().n_envs; ++env) {
      if (!from.stepped(env)) batch_.skip(env);
      if (from.episode_ended(env)) batch_.end_episode(env);
      if (from.spec().state)
        batch_.write_state(env, Moment::final).copy(from.state(env, Moment::final));
    }
    for (int row = 0; row < from.rows(); ++row) {
      if (!batch_.is_live(row)) continue;
      batch_.report(row, {.reward = from.exact_reward(row),
                          .terminated = from.terminated(row),
                          .truncated = from.truncated(row)});
      if (from.has_final(row)) batch_.write_final(row).copy(from.observation(row, Moment::final));
    }
  }

  void copy_requests(const Batch& from) {
    batch_.set_staggered(from.is_staggered());
    for (int row = 0; row < from.rows(); ++row) {
      if (!from.is_live(row) || from.is_first(row)) batch_.abandon(row);
      if (from.must_act(row)) batch_.request_action(row).copy(from.observation(row));
    }
    for (int env = 0; from.spec().state && env < from.spec().n_envs; ++env)
      batch_.write_state(env).copy(from.state(env));
  }

  Learner* learner_;
  Batch batch_;
  bool is_whole_ = false;  // whether the learner has taken in all of the last step
};

}  // namespace canter
