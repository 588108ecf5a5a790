#include "canter/core/random.hpp"

namespace canter {

void Rng::persist(const Archive& archive) {
  archive("state", state_);
  archive.check(state_ != decltype(state_){}, "state");
}

}  // namespace canter
