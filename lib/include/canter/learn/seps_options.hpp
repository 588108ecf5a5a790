#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "canter/core/options.hpp"

namespace canter {

enum class SepsTarget : std::uint8_t { change, next };
constexpr std::array<std::string_view, 2> choices(SepsTarget /*tag*/) { return {"change", "next"}; }

enum class SepsCriterion : std::uint8_t { held_out, davies_bouldin };
constexpr std::array<std::string_view, 2> choices(SepsCriterion /*tag*/) {
  return {"held_out", "davies_bouldin"};
}

// clang-format off
#define CANTER_SEPS_OPTIONS(option)                                                                \
  option(std::int64_t, sharing_warmup, 200'000, between(1, 1e18),                                  \
         "Selective sharing gathers transitions for this many environment steps, then groups.")    \
  option(std::int64_t, sharing_delay, 0, between(0, 1e18), "Steps before it starts to gather.")    \
  option(std::optional<std::int64_t>, sharing_repeat, std::nullopt, between(0, 1e18),              \
         "Gathers and groups again, starting this many steps after each grouping.")                \
  option(bool, sharing_freeze, false, any_value, "Does not train while it gathers.")               \
  option(std::optional<int>, sharing_k, std::nullopt, at_least(1),                                 \
         "The number of groups in each set of agents with equal spaces, or that set's size if it " \
         "is smaller. By default it is chosen.")                                                                             \
  option(SepsCriterion, sharing_criterion, SepsCriterion::held_out, any_value,                     \
         "How the number of groups is chosen.")                                                    \
  option(float, sharing_tolerance, 0.02F, at_least(0),                                             \
         "How much grouping may raise the decoder's held-out loss, as a share of it.")             \
  option(bool, sharing_restart, false, any_value,                                                  \
         "Starts new groups untrained, and not from the networks that they had.")                  \
  option(int, sharing_capacity, 300'000, at_least(1),                                              \
         "The most transitions kept for each set of agents, as a uniform sample.")                 \
  option(SepsTarget, sharing_target, SepsTarget::change, any_value,                                \
         "What the decoder predicts beside the reward: the observation's change, or the next one.")\
  option(bool, sharing_standardize, true, any_value,                                               \
         "Scales what the decoder reads and predicts, so that units do not matter.")               \
  option(int, sharing_latent, 10, between(1, 1024), "The width of an agent's embedding.")          \
  option(int, sharing_hidden, 64, between(1, 4096), "The width of the encoder and the decoder.")   \
  option(float, sharing_kl_coef, 1e-4F, at_least(0), "The weight of the embeddings' KL term.")     \
  option(float, sharing_learning_rate, 3e-3F, positive, "The encoder's and decoder's step size.")  \
  option(int, sharing_batch_size, 128, at_least(1), "Their minibatch.")                            \
  option(int, sharing_epochs, 10, at_least(1), "Their passes over the transitions.")
// clang-format on

struct SepsOptions {
  CANTER_LAZY_OPTIONS(CANTER_SEPS_OPTIONS)
};

}  // namespace canter
