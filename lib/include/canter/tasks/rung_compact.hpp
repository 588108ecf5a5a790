#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "canter/tasks/rung_game.hpp"

namespace canter::tasks {

/// What one seat of Rung may know, as a player thinks of it: cards by what they can do, and seats
/// by where they sit from here. Every number is in [0, 1].
class RungCompactObservation {
 public:
  /// Of each slot of the hand. All are 0 unless its card may be played now.
  enum Slot : std::uint8_t {
    legal,
    rank,
    is_trump,
    beats_the_table,
    is_master,      ///< no hidden card of its suit is higher
    higher_hidden,  ///< how many are
    is_lowest,      ///< of its suit in this hand
    suit_length,
    suit_hidden,
    opponent_void,  ///< an opponent who is yet to play has shown that it lacks the suit
    partner_void,
    slot_width,
  };

  // Where each of the other parts begins. Seats count on from one's own.
  static constexpr Index call = Index{RungGame::hand_size} * slot_width;  ///< length, ranks by suit
  static constexpr Index place = call + 8;                                ///< in this trick
  static constexpr Index best_seat = place + 4;
  static constexpr Index streak = best_seat + 4;
  static constexpr Index trump_void = streak + 4;
  static constexpr Index counts = trump_void + 4;
  static constexpr Index size = counts + 13;

  static void write(const RungGame& game, int seat, std::span<float> out) {
    std::ranges::fill(out, 0.0F);
    if (game.trump() == RungGame::nobody) {
      for (const Card card : game.hand(seat)) {
        if (!card.exists()) continue;
        out[call + card.suit()] += 0.125F;
        out[call + 4 + card.suit()] += static_cast<float>(card.rank()) / 64;
      }
      return;
    }
    const RungCompactObservation known(game, seat);
    const auto may_play = game.legal(seat);
    for (Index slot = 0; slot < RungGame::hand_size; ++slot) {
      if (may_play[slot]) known.write_card(game.hand(seat)[slot], out.subspan(slot * slot_width));
    }
    known.write_table(out);
  }

 private:
  using Cards = std::uint64_t;  // a bit for each

  RungCompactObservation(const RungGame& game, int seat) : game_(&game), seat_(seat) {
    for (const Card card : game.hand(seat)) own_ |= card.exists() ? bit(card) : 0;
    hidden_ = ~own_;
    for (std::size_t i = 0; const auto& [player, card] : game.history()) {
      hidden_ &= ~bit(card);
      const int led = game.history()[i++ / 4 * 4].card.suit();
      if (card.suit() != led) lacks_[from_here(player)][led] = true;
    }
  }

  static Cards bit(Card card) { return Cards{1} << static_cast<unsigned>(card.number); }
  static Cards suit(int number) { return 0x1FFF * bit(Card::of(number, 2)); }
  static Cards above(Card card) { return suit(card.suit()) & ~(2 * bit(card) - 1); }
  static float share(int count, int of = 13) {
    return std::min(1.0F, static_cast<float>(count) / static_cast<float>(of));
  }
  static float flag(bool holds) { return holds ? 1 : 0; }
  int from_here(int seat) const { return (seat - seat_ + 4) % 4; }

  void write_card(Card card, std::span<float> out) const {
    const auto played = std::ssize(game_->trick());
    const int of = card.suit();
    out[legal] = 1;
    out[rank] = share(card.rank() - 2, 12);
    out[is_trump] = flag(of == game_->trump());
    out[beats_the_table] = flag(played > 0 && game_->beats_the_table(card));
    out[is_master] = flag((hidden_ & above(card)) == 0);
    out[higher_hidden] = share(std::popcount(hidden_ & above(card)), 8);
    out[is_lowest] = flag((own_ & suit(of) & (bit(card) - 1)) == 0);
    out[suit_length] = share(std::popcount(own_ & suit(of)), 8);
    out[suit_hidden] = share(std::popcount(hidden_ & suit(of)));
    out[opponent_void] = flag((played < 3 && lacks_[1][of]) || (played == 0 && lacks_[3][of]));
    out[partner_void] = flag(played < 2 && lacks_[2][of]);
  }

  void write_table(std::span<float> out) const {
    const RungGame& game = *game_;
    const auto [best_player, best] = game.best();
    const Cards trumps = suit(game.trump());
    out[place + std::ssize(game.trick())] = 1;
    if (best.exists()) out[best_seat + from_here(best_player)] = 1;
    if (game.streak() != RungGame::nobody) out[streak + from_here(game.streak())] = 1;
    for (int other = 0; other < 4; ++other) {
      out[trump_void + other] = flag(lacks_[other][game.trump()]);
    }
    const std::array<float, size - counts> numbers{
        share(game.score(seat_ % 2), 7),
        share(game.score(1 - seat_ % 2), 7),
        share(game.pile(), 7),
        share(game.tricks_done()),
        flag(game.tricks_done() >= 2),
        flag(game.score(seat_ % 2) + game.pile() >= 6),
        flag(game.score(1 - seat_ % 2) + game.pile() >= 6),
        share(std::popcount(own_ & trumps), 8),
        share(std::popcount(hidden_ & trumps)),
        best.exists() ? share(best.rank() - 2, 12) : 0,
        flag(best.exists() && best.suit() == game.trump()),
        flag(best.exists() && (hidden_ & above(best)) == 0),
        flag(best.exists() && best.rank() == Card::ace)};
    std::ranges::copy(numbers, &out[counts]);
  }

  const RungGame* game_;
  int seat_;
  Cards own_ = 0;
  Cards hidden_ = 0;
  std::array<std::array<bool, 4>, 4> lacks_{};  // by seat from here, then by suit
};

}  // namespace canter::tasks
