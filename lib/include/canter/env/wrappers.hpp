#pragma once

#include <map>

#include "canter/core/options.hpp"
#include "canter/env/vectorize.hpp"
#include "canter/env/wrapper.hpp"

namespace canter {

/// A whole number, or one that is drawn each time from `low` to `high`, both included.
struct Count {
  int low;
  int high;

  constexpr Count(int always) : low(always), high(always) {}
  constexpr Count(int from, int to) : low(from), high(to) {}
  int draw(Rng& rng) const { return low == high ? low : low + rng.below(high - low + 1); }
};

template <>
struct OptionCodec<Count> {
  static std::string type() { return "int | Sequence[int]"; }
  static Json write(const Count& value);
  static Count read(const Json& json, const Range& range);
};

/// Numbers by name.
using Weights = std::map<std::string, float>;

template <>
struct OptionCodec<Weights> {
  static std::string type() { return "Mapping[str, float]"; }
  static Json write(const Weights& value);
  static Weights read(const Json& json, const Range& range);
};

// clang-format off
#define CANTER_WRAP_OPTIONS(option)                                                                \
  option(Weights, info_rewards, {}, any_value,                                                     \
         "Adds to a step's reward this weight times each named info's rise in that step. A fall, " \
         "as when a count of coins wraps round, adds nothing.")                                    \
  option(Weights, info_changes, {}, any_value, "The same, for a rise or a fall.")                  \
  option(std::optional<float>, reward_cap, std::nullopt, any_value,                                \
         "The most that one frame's reward may then be.")                                          \
  option(Count, frame_skip, 1, between(1, 10'000),                                                 \
         "Repeats each action for this many steps, or for a number from [low, high], and sums "    \
         "their rewards.")                                                                         \
  option(bool, max_pool, false, any_value,                                                         \
         "Shows the brighter of each pixel in the last two of those steps, against flicker.")      \
  option(bool, grey, false, any_value, "Turns RGB images grey, and drops their axis of colours.")  \
  option(std::vector<int>, resize, {}, between(1, 4096),                                           \
         "Resizes images to [height, width], by averaging over each pixel's area.")                \
  option(std::optional<int>, frame_stack, std::nullopt, between(1, 1024),                          \
         "Observes the last so many observations along a new first axis, oldest first, and "       \
         "zeros before the episode's first.")                                                      \
  option(Count, noop_start, 0, between(0, 100'000),                                                \
         "Opens each episode with this many steps of `noop_action`, or a number from "             \
         "[low, high]. They fill the stack, and earn nothing.")                                    \
  option(float, noop_action, 0, between(-1e7, 1e7),                                                \
         "The choice that does nothing; for a Box, each number.")                                  \
  option(float, reward_scale, 1, any_value, "Multiplies rewards.")                                 \
  option(std::optional<float>, reward_clip, std::nullopt, positive,                                \
         "Then clips them to plus or minus this.")                                                 \
  option(bool, last_action, false, any_value,                                                      \
         "Observes a Dict of the `observation` and the agent's `last_action`: one-hot for each "   \
         "choice, and zeros at first.")                                                            \
  option(bool, subtract_background, false, any_value,                                              \
         "After `resize`, shows an image as 128 plus its difference from the episode's mean so "   \
         "far, so that small things that move stand out. It is for a camera that stands still.")
// clang-format on

struct WrapOptions {
  CANTER_LAZY_OPTIONS(CANTER_WRAP_OPTIONS)
};

/// The wrappers that the options ask for, in the options' order from the inside out, but with
/// `subtract_background` after `resize`. An image is a uint8 array with two or three axes. A
/// changed reward's unchanged sum is the info "raw_return".
std::shared_ptr<MultiAgentEnv> wrap(std::shared_ptr<MultiAgentEnv> env, const WrapOptions& options);

/// `n_envs` wrapped environments of one type, each constructed from `arguments`.
template <std::derived_from<MultiAgentEnv> E, class... Arguments>
EnvPool vectorize_wrapped(int n_envs, const WrapOptions& wrappers,
                          const VectorizeOptions& options = {}, const Arguments&... arguments) {
  return vectorize(n_envs, options,
                   [&] { return wrap(std::make_shared<E>(arguments...), wrappers); });
}

}  // namespace canter
