#include "canter/policy/reward_scale.hpp"

namespace canter {

void RewardScale::persist(const Archive& archive) {
  if (archive.is_loading()) *this = {};
  archive("sum_of_squares", sum_of_squares);
  archive("count", count);
  archive.optional("baseline", baseline);
  archive.optional("baseline_value", baseline_value);
  archive.optional("typical_reward", typical_reward);
}

}  // namespace canter
