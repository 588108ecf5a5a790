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

  static void write(const RungGame& game, int seat, std::span<float> out) {
    const auto one_hot = [&](Index first, int value) {
      if (value != RungGame::nobody) out[first + value] = 1;
    };
    const auto write_card = [&](Index first, Card card) {
      if (card.exists()) out[first + card.rank() - 2] = out[first + 13 + card.suit()] = 1;
    };
    const auto write_plays = [&](Index first, std::span<const RungGame::Play> plays) {
      for (const auto& [player, card] : plays) {
        write_card(first, card);
        one_hot(first + card_width, player);
        first += play_width;
      }
    };

    std::ranges::fill(out, 0.0F);
    for (Index slot = 0; const Card card : game.hand(seat)) {
      write_card(hand + slot * card_width, card);
      out[beats_the_table + slot++] = card.exists() && game.beats_the_table(card) ? 1 : 0;
    }
    write_plays(trick, game.trick());
    write_plays(history, game.history());
    write_card(best_card, game.best().card);
    one_hot(trump, game.trump());
    one_hot(own_seat, seat);
    one_hot(best_seat, game.best().seat);
    one_hot(streak, game.streak());
    one_hot(previous_streak, game.previous_streak());
    one_hot(leader, game.leader());
    std::ranges::copy(game.legal(seat), &out[mask]);
    out[would_collect] = game.would_collect(seat) ? 1 : 0;

    const int partner = (seat + 2) % 4;
    one_hot(neighbours, partner);
    one_hot(neighbours + 4, (seat + 3) % 4);
    one_hot(neighbours + 8, (seat + 1) % 4);
    const auto share = [](int tricks) { return static_cast<float>(tricks) / 13; };
    std::ranges::copy(std::array{share(game.score(seat % 2)), share(game.score(1 - seat % 2)),
                                 static_cast<float>(std::ranges::count(game.trick(), partner,
                                                                       &RungGame::Play::seat)),
                                 share(game.pile()), share(game.tricks_done())},
                      &out[counts]);
  }

  /// The place of the 1 among `width` numbers, or `nobody`.
  static int read_one_hot(std::span<const float> seen, Index first, Index width = 4) {
    const auto field = seen.subspan(first, width);
    const auto found = std::ranges::find(field, 1.0F);
    return found == field.end() ? RungGame::nobody : static_cast<int>(found - field.begin());
  }

  static Card read_card(std::span<const float> seen, Index first) {
    const int suit = read_one_hot(seen, first + 13);
    return suit == RungGame::nobody ? Card{} : Card::of(suit, read_one_hot(seen, first, 13) + 2);
  }
};

static_assert(RungObservation::size == 1486);

}  // namespace canter::tasks
