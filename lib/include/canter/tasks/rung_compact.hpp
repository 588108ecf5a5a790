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

  static void write(const RungGame& game, int seat, std::span<float> out);

 private:
  using Cards = std::uint64_t;  // a bit for each

  RungCompactObservation(const RungGame& game, int seat);

  static Cards bit(Card card) { return Cards{1} << static_cast<unsigned>(card.number); }
  static Cards suit(int number) { return 0x1FFF * bit(Card::of(number, 2)); }
  static Cards above(Card card) { return suit(card.suit()) & ~(2 * bit(card) - 1); }
  static float share(int count, int of = 13) {
    return std::min(1.0F, static_cast<float>(count) / static_cast<float>(of));
  }
  static float flag(bool holds) { return holds ? 1 : 0; }
  int from_here(int seat) const { return (seat - seat_ + 4) % 4; }

  void write_card(Card card, std::span<float> out) const;

  void write_table(std::span<float> out) const;

  const RungGame* game_;
  int seat_;
  Cards own_ = 0;
  Cards hidden_ = 0;
  std::array<std::array<bool, 4>, 4> lacks_{};  // by seat from here, then by suit
};

}  // namespace canter::tasks
