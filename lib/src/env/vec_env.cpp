#include "canter/env/vec_env.hpp"

namespace canter {

const Batch& VecEnv::reset(std::uint64_t seed) {
  running_ = false;
  batch_.restart();
  episodes_.restart();
  reset_envs(seed, batch_);
  running_ = true;
  return batch_;
}

const Batch& VecEnv::step(const Actions& actions) {
  if (!running_) fail("the environments are not running: act on batch() or reset(seed) first");
  if (actions.rows() != batch_.rows()) {
    fail("the batch has {} rows, but there are actions for {}", batch_.rows(), actions.rows());
  }
  for (int row = 0; row < batch_.rows(); ++row) {
    if (batch_.must_act(row)) batch_.check_action(row, actions[row]);
  }
  running_ = false;  // stays so if an environment throws, leaving the batch half written
  batch_.next_step();
  step_envs(actions, batch_);
  episodes_.record(batch_);
  running_ = true;
  return batch_;
}

void VecEnv::start_run(std::int64_t steps_so_far) {
  claim();
  if (steps() > 0) abandon();
  episodes_ = EpisodeLog(spec(), steps_so_far);
}

bool VecEnv::persist(const Archive& archive) {
  archive("seed", seed_);
  archive("episodes", episodes_);
  bool whole = !archive.is_loading() && (!running_ || persist_running(archive));
  bool running = running_;
  archive("whole", whole);
  archive("running", running);
  if (archive.is_loading()) running_ = running && whole && persist_running(archive);
  return whole && running == running_;
}

bool VecEnv::persist_running(const Archive& archive) {
  if (!persist_envs(archive["state"])) return false;
  archive("batch", batch_);
  return true;
}

}  // namespace canter
