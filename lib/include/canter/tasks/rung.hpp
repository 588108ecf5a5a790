#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/env/env.hpp"
#include "canter/tasks/rung_compact.hpp"
#include "canter/tasks/rung_observation.hpp"

namespace canter::tasks {

enum class RungReward : std::uint8_t { win, shaped };
constexpr std::array<std::string_view, 2> choices(RungReward /*tag*/) { return {"win", "shaped"}; }

enum class RungEncoding : std::uint8_t { full, compact };
constexpr std::array<std::string_view, 2> choices(RungEncoding /*tag*/) {
  return {"full", "compact"};
}

// clang-format off
#define CANTER_RUNG_OPTIONS(option)                                                                \
  option(RungReward, reward, RungReward::win, any_value, "1 or -1 for the game, or shaped.")       \
  option(RungEncoding, encoding, RungEncoding::full, any_value, "What a player observes.")         \
  option(bool, all_hands, false, any_value, "Gives every hand as a global state, for a central critic.")
// clang-format on

struct RungOptions {
  CANTER_LAZY_OPTIONS(CANTER_RUNG_OPTIONS)
};

/// Rung for four players who take turns, the call of trump among them. See RungGame for the rules.
///
/// With shaped rewards a card costs its player (rank - 1) / 1300, doubled for a trump; a collection
/// gives each player pile / 56, won or lost; and the deciding one gives a further 43 / 56.
class Rung final : public MultiAgentEnv {
 public:
  using Options = RungOptions;

  explicit Rung(const Options& options = {})
      : MultiAgentEnv(make_spec(options)), reward_(options.reward), encoding_(options.encoding) {}

  const RungGame& game() const { return game_; }

  void reset() override;

  bool must_act(int agent) const override { return agent == game_.to_move(); }

  void step(JointAction actions, std::span<Outcome> outcomes) override;

  void observe(int agent, ObservationWriter out) const override;

  /// [seat][suit][rank], with the seats from the mover's on, and the suits from trump on.
  void observe_state(ObservationWriter out) const override;

  /// A game is its deal and its moves, so no file can hold one that breaks the rules.
  bool persist(const Archive& archive) override;

 private:
  static EnvSpec make_spec(const Options& options);

  void replay();

  RungReward reward_;
  RungEncoding encoding_;
  std::uint64_t deal_ = 0;
  std::vector<int> moves_;
  RungGame game_;
};

}  // namespace canter::tasks
