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
  CANTER_OPTIONS(CANTER_RUNG_OPTIONS)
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

  void reset() override {
    deal_ = rng()();
    moves_.clear();
    replay();
  }

  bool must_act(int agent) const override { return agent == game_.to_move(); }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    const int mover = game_.to_move();
    const int action = actions[mover].choice();
    const RungGame::Collection collection = game_.move(action);
    moves_.push_back(action);

    const bool over = game_.winner() != RungGame::nobody;
    const double prize = reward_ == RungReward::shaped
                             ? (collection.tricks + (over ? 43 : 0)) / 56.0
                         : over ? 1
                                : 0;
    for (int seat = 0; seat < 4; ++seat) {
      outcomes[seat] = {.reward = seat % 2 == collection.team ? prize : -prize, .terminated = over};
    }
    if (reward_ == RungReward::shaped && action < RungGame::hand_size) {
      const Card card = game_.history().back().card;
      outcomes[mover].reward -= (card.rank() - 1) * (card.suit() == game_.trump() ? 2 : 1) / 1300.0;
    }
  }

  void observe(int agent, ObservationWriter out) const override {
    const auto write =
        encoding_ == RungEncoding::full ? RungObservation::write : RungCompactObservation::write;
    write(game_, agent, out.as<float>());
    out.set_mask(game_.legal(agent));
  }

  /// [seat][suit][rank], with the seats from the mover's on, and the suits from trump on.
  void observe_state(ObservationWriter out) const override {
    const auto cards = out.as<float>();
    std::ranges::fill(cards, 0.0F);
    const int trump = game_.trump() == RungGame::nobody ? 0 : game_.trump();
    for (int later = 0; later < 4; ++later) {
      for (const Card card : game_.hand((game_.to_move() + later) % 4)) {
        if (card.exists())
          cards[52 * later + 13 * ((card.suit() + 4 - trump) % 4) + card.rank() - 2] = 1;
      }
    }
  }

  /// A game is its deal and its moves, so no file can hold one that breaks the rules.
  bool persist(const Archive& archive) override {
    archive("deal", deal_);
    archive.resizable("moves", moves_);
    replay();
    return true;
  }

 private:
  static EnvSpec make_spec(const Options& options) {
    const Index size = options.encoding == RungEncoding::full ? RungObservation::size
                                                              : RungCompactObservation::size;
    EnvSpec spec{.agents = {}, .masked = true, .turn_based = true, .teams = {0, 1, 0, 1}};
    for (const char* name : {"south", "west", "north", "east"}) {
      spec.agents.push_back({.name = name,
                             .observation = Space::box(0, 1, {size}),
                             .action = Space::discrete(RungGame::n_actions)});
    }
    if (options.all_hands) spec.state = Space::box(0, 1, {Index{4} * 52});
    return spec;
  }

  void replay() {
    Rng dealer(deal_);
    game_ = RungGame::shuffled(dealer);
    for (const int action : moves_) game_.move(action);
  }

  RungReward reward_;
  RungEncoding encoding_;
  std::uint64_t deal_ = 0;
  std::vector<int> moves_;
  RungGame game_;
};

}  // namespace canter::tasks
