#include "canter/run/train.hpp"

namespace canter {

NamedNumbers train(Learner& learner, VecEnv& envs, const TrainOptions& options,
                   std::span<Callback* const> all_callbacks) {
  std::vector<Callback*> callbacks(all_callbacks.begin(), all_callbacks.end());
  std::erase_if(callbacks, [&](const Callback* one) {
    return !learner.is_first_rank() && !one->is_for_every_rank();
  });
  RunClock& clock = learner.clock();
  const std::int64_t after_steps =
      clock.steps() + checked(options).steps - std::exchange(clock.surplus, 0);
  Run run(learner, envs, options.until ? std::max(*options.until, clock.steps()) : after_steps);
  if (!clock.knows(envs.last_batch())) {
    envs.start_run(clock.steps());
  } else if (!clock.is_at(envs.last_batch())) {
    envs.abandon();
  }
  clock.stand_at(envs.last_batch());
  envs.share_threads(learner.threads());
  for (Callback* callback : callbacks) callback->on_start(run);
  learner.agree_to_stop(false);  // drops any wish that came too late for the last call
  bool stopped = false;
  const auto goes_on = [&] {
    stopped = stopped || learner.agree_to_stop(run.stopped());
    return !stopped;
  };
  while (learner.is_pretraining() && goes_on()) {
    learner.pretrain();
    for (Callback* callback : callbacks) callback->on_update(run);
    for (Callback* callback : callbacks) callback->on_pretraining(run);
  }
  while (run.steps() < run.last_step && goes_on()) {
    const std::int64_t updates = learner.updates();
    try {
      learner.observe(envs.step(learner.act(envs.batch())));
    } catch (const Error&) {  // the learner has refused this batch
      envs.abandon();
      throw;
    } catch (...) {
      if (!clock.is_at(envs.last_batch())) envs.abandon();  // it has missed this step
      throw;
    }
    clock.count(envs.last_batch(), learner.ranks());
    for (Callback* callback : callbacks) {
      for (const Episode& episode : envs.episodes().just_ended())
        callback->on_episode(run, episode);
      if (learner.updates() != updates) callback->on_update(run);
      callback->on_step(run);
    }
  }
  clock.surplus = std::max<std::int64_t>(0, run.steps() - run.last_step);
  for (Callback* callback : callbacks) callback->on_end(run);
  ++clock.calls;
  if (run.steps() > run.first_step && !stopped && !run.stopped()) learner.on_trained();
  return run.report();
}

}  // namespace canter
