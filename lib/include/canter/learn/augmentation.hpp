#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "canter/policy/neural_policy.hpp"

namespace canter {

template <class Options>
bool uses_symmetries(const Options& options, const EnvSpec& spec) {
  return options.use_symmetries && !spec.symmetries.empty();
}

/// How the rows of an update are changed at random, so that a policy learns what they share.
struct Augmentation {
  template <class Options>
  static Augmentation of(const Options& options, const NeuralPolicy& policy) {
    const Augmentation wanted{.shift = options.random_shift,
                              .symmetries = uses_symmetries(options, policy.spec())};
    wanted.check(policy);
    return wanted;
  }

  int shift = 0;  ///< of images, in pixels each way
  bool symmetries = false;
  std::uint64_t seed = 0;  ///< of one minibatch

  bool is_on() const { return shift > 0 || symmetries; }
  /// Refuses what the policy cannot train with.
  void check(const NeuralPolicy& policy) const;
};

/// One thread's workspace for shifts (Laskin et al. 2020; Kostrikov et al. 2021).
class ImageShifter {
 public:
  /// Moves every image and frame of a row alike, and as it does any row with the same `stream`.
  void operator()(const Augmentation& how, std::uint64_t stream, const Samples::Form& form,
                  Samples& samples, Index row);

 private:
  std::vector<std::byte> original_;
};

/// One thread's draw from an environment's symmetries. Each is taken with a chance of a half, so a
/// few of them give their combinations too.
class RandomSymmetry {
 public:
  /// The policy must outlive this.
  RandomSymmetry(const NeuralPolicy& policy, int group)
      : all_(policy.spec().symmetries), layout_(&policy.networks(group).action) {}

  /// The same `stream` gives the same draw. Returns whether it changes anything.
  bool draw(const Augmentation& how, std::uint64_t stream);

  /// Without its mask.
  void move_observation(ObservationWriter observation);
  void move_mask(std::span<std::uint8_t> mask);
  /// As a policy samples it: see ActionScale.
  void move_action(std::span<float> action);

 private:
  /// Applies the drawn symmetries to `numbers_`.
  void rearrange(std::vector<int> Symmetry::* sources, std::vector<int> Symmetry::* negated);

  std::span<const Symmetry> all_;
  const ActionLayout* layout_;
  std::vector<const Symmetry*> drawn_;
  std::vector<double> numbers_;
  std::vector<double> before_;
};

}  // namespace canter
