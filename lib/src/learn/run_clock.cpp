#include "canter/learn/run_clock.hpp"

namespace canter {

void RunClock::persist(const Archive& archive) {
  archive.count("steps", steps_);
  archive.count("surplus", surplus);
}

}  // namespace canter
