#include "canter/run/distribute.hpp"

namespace canter {

void distribute(Learner& learner, VecEnv& envs, const std::shared_ptr<Communicator>& ranks) {
  if (!ranks) fail("the communicator is missing");
  learner.join(ranks);
  std::uint64_t& job = learner.clock().job = std::random_device()();  // which changes no result
  ranks->broadcast(std::as_writable_bytes(std::span(&job, 1)));
  if (ranks->rank() == learner.resumed_rank()) return;
  envs.set_seed(Rng(envs.seed(), ranks->rank())());
  envs.abandon();
}

}  // namespace canter
