#include "canter/replay/collector.hpp"

namespace canter {

void Collector::persist(const Archive& archive) {
  archive("slots", slots_);
  archive("rewards", rewards_);
}

}  // namespace canter
