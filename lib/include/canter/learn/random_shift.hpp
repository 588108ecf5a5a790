#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "canter/policy/neural_policy.hpp"

namespace canter {

/// How one minibatch's images are moved (Laskin et al. 2020; Kostrikov et al. 2021).
struct RandomShift {
  int reach = 0;  ///< in pixels, each way; 0 leaves them
  std::uint64_t seed = 0;
};

/// Refuses a reach that the policy has no use for.
void check_random_shift(int reach, const NeuralPolicy& policy);

/// One thread's workspace for that.
class ImageShifter {
 public:
  /// Moves every image and frame of a row alike, and as it does any row with the same `stream`.
  void operator()(const RandomShift& shift, std::uint64_t stream, const Samples::Form& form,
                  Samples& samples, Index row);

 private:
  std::vector<std::byte> original_;
};

}  // namespace canter
