#pragma once

#include <algorithm>
#include <span>

#include "canter/tasks/rung_game.hpp"

namespace canter::tasks {

/// What one seat of Rung may know, as 1,486 numbers that are nearly all zeros. A card is a one-hot
/// rank and a one-hot suit, a seat is one-hot, and "none" is all zeros.
struct RungObservation {
  static constexpr Index card_width = 13 + 4;
  static constexpr Index play_width = card_width + 4;  ///< a card, and the seat that played it

  // Where each part begins.
  static constexpr Index hand = 0;
  static constexpr Index trick = hand + 13 * card_width;
  static constexpr Index history = trick + 4 * play_width;
  static constexpr Index best_card = history + 52 * play_width;
  static constexpr Index trump = best_card + card_width;
  static constexpr Index own_seat = trump + 4;
  static constexpr Index best_seat = own_seat + 4;
  static constexpr Index streak = best_seat + 4;
  static constexpr Index previous_streak = streak + 4;
  static constexpr Index leader = previous_streak + 4;
  static constexpr Index beats_the_table = leader + 4;  ///< for each slot of the hand
  static constexpr Index mask = beats_the_table + 13;
  static constexpr Index would_collect = mask + RungGame::n_actions;
  static constexpr Index neighbours = would_collect + 1;  ///< partner, previous seat, next seat
  /// Own score, the other team's, whether the partner has played, the pile, the tricks done.
  static constexpr Index counts = neighbours + 12;
  static constexpr Index size = counts + 5;

  static void write(const RungGame& game, int seat, std::span<float> out);

  /// The place of the 1 among `width` numbers, or `nobody`.
  static int read_one_hot(std::span<const float> seen, Index first, Index width = 4);

  static Card read_card(std::span<const float> seen, Index first);
};

static_assert(RungObservation::size == 1486);

}  // namespace canter::tasks
