#pragma once

#include "canter/core/options.hpp"
#include "canter/env/spec.hpp"
#include "canter/policy/layers.hpp"
#include "canter/policy/sharing.hpp"

namespace canter {

enum class MemoryOver : std::uint8_t { steps, frames };
constexpr std::array<std::string_view, 2> choices(MemoryOver /*tag*/) {
  return {"steps", "frames"};
}

// clang-format off
#define CANTER_NETWORK_OPTIONS(option)                                                             \
  option(Widths, hidden, std::nullopt, between(1, NetworkSpec::max_width),                         \
         "The widths of the hidden layers. By default [64, 64]; for images [512], or [128] if "    \
         "they are under 36 by 36; for SAC and TD3 [128, 128].")                                   \
  option(std::optional<Activation>, activation, std::nullopt, any_value,                           \
         "The hidden layers' activation. By default tanh; relu for images, DQN, SAC and TD3.")     \
  option(Convolutions, conv, std::nullopt, between(0, NetworkSpec::max_width),                     \
         "The convolutions for each image: a name, or [channels, kernel, stride, padding] for "    \
         "each layer. By default `nature`, or `minatar` under 36 by 36.")                          \
  option(std::optional<bool>, images, std::nullopt, any_value,                                     \
         "Whether every Box with two axes or more is an image, or none. By default those that "   \
         "look like one are; if none does and `conv` is given, all.")                              \
  option(bool, center_images, false, any_value, "Scales images to [-1, 1], and not to [0, 1].")    \
  option(std::optional<Cell>, memory, std::nullopt, any_value,                                     \
         "A recurrent cell before the hidden layers.")                                             \
  option(int, memory_size, 64, between(1, NetworkSpec::max_width), "That cell's width.")           \
  option(MemoryOver, memory_over, MemoryOver::steps, any_value,                                    \
         "`steps` carries its state through an episode. `frames` reads the observation's first "   \
         "axis as time, from a zero state.")                                                       \
  option(bool, normalize_observations, true, any_value,                                            \
         "Scales float observations by their running mean and deviation, which are saved with "    \
         "the policy.")                                                                            \
  option(std::optional<Sharing>, sharing, std::nullopt, any_value,                                 \
         "Which agents use the same networks: a mode, or a group label for each agent. By "        \
         "default `full+id`, and `full` where agents take turns.")

// These come late in each list, since a struct's fields keep their order in every release.
#define CANTER_MORE_NETWORK_OPTIONS(option)                                                        \
  option(bool, fit_ranges, true, any_value,                                                        \
         "With `normalize_observations`, also stretches an image, or a Box that is `uint8` or in " \
         "[0, 1], whose numbers fill little of its declared range.")                               \
  option(bool, layer_norm, false, any_value,                                                       \
         "Normalises each hidden layer before its activation.")                                    \
  option(Precision, precision, Precision::float32, any_value,                                      \
         "Of the matrix products in an update. `bfloat16` needs a CPU that has it; "               \
         "`emulated_bfloat16` shows, slowly, how it would learn.")
#define CANTER_NETWORK_FIELDS(option)                                                              \
  CANTER_NETWORK_OPTIONS(option) CANTER_MORE_NETWORK_OPTIONS(option)
// clang-format on

/// What every built-in policy's networks are made from.
struct NetworkOptions {
  CANTER_LAZY_OPTIONS(CANTER_NETWORK_FIELDS)

  bool carries_memory() const { return memory && memory_over == MemoryOver::steps; }
  /// For options that have their defaults.
  bool sees_images() const { return conv.has_value(); }
};

/// Whether a policy that was saved with one value of this option can go on with another.
inline bool may_change_in_a_policy(std::string_view option) { return option == "precision"; }

/// Fills in the defaults that depend on the environment, and refuses options that it has no use
/// for.
NetworkOptions with_defaults(NetworkOptions options, const EnvSpec& spec);

}  // namespace canter
