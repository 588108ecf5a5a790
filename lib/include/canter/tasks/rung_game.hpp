#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>

#include "canter/core/random.hpp"

namespace canter::tasks {

/// 13 * suit + (rank - 2), so that cards sort by suit and then by rank.
struct Card {
  static constexpr int none = -1;
  static constexpr int ace = 14;

  int number = none;

  static constexpr Card of(int suit, int rank) { return {.number = 13 * suit + rank - 2}; }
  bool exists() const { return number != none; }
  int suit() const { return number / 13; }
  int rank() const { return number % 13 + 2; }
  auto operator<=>(const Card&) const = default;
};

/// The rules of Rung (Court Piece, double sir). Seats 0 and 2 play against 1 and 3. One seat sees
/// its first five cards and calls trump, and then leads. Tricks pile up until a player wins two in
/// a row, and the first team to collect seven wins.
class RungGame {
 public:
  static constexpr int nobody = -1;
  static constexpr int hand_size = 13;
  /// A slot of the hand, or `hand_size` plus the suit to call.
  static constexpr int n_actions = hand_size + 4;

  /// Seat s is dealt cards 13 s to 13 s + 12, and the caller first sees the first five of its own.
  using Deck = std::array<Card, 52>;
  /// Sorted once. A slot stays empty after its card is played.
  using Hand = std::array<Card, hand_size>;

  struct Play {
    int seat = nobody;
    Card card{};
  };
  /// What a move collected.
  struct Collection {
    int team = nobody;
    int tricks = 0;
  };

  RungGame() = default;
  RungGame(const Deck& deck, int caller) : deck_(deck), to_move_(caller), leader_(caller) {
    deal(caller, 5);
  }

  static RungGame shuffled(Rng& rng);

  int to_move() const { return to_move_; }
  int trump() const { return trump_; }  ///< `nobody` until it is called
  int leader() const { return leader_; }
  const Hand& hand(int seat) const { return hands_[seat]; }
  /// Every card played, this trick's included.
  std::span<const Play> history() const { return std::span(history_).first(played_); }
  std::span<const Play> trick() const { return history().last(played_ % 4); }
  int tricks_done() const { return played_ / 4; }
  /// The play that leads this trick so far; nobody's before the first.
  const Play& best() const { return best_; }
  /// Who won the last trick, unless that collected the pile; and who held that place before.
  int streak() const { return streak_; }
  int previous_streak() const { return previous_streak_; }
  int pile() const { return pile_; }
  int score(int team) const { return scores_[team]; }
  /// A team, or `nobody` while the game goes on.
  int winner() const { return scores_[0] >= 7 ? 0 : scores_[1] >= 7 ? 1 : nobody; }

  bool beats_the_table(Card card) const;

  /// Whether this seat collects the pile if it wins this trick with anything but an ace.
  bool would_collect(int seat) const {
    return tricks_done() == 12 || (seat == streak_ && tricks_done() >= 2);
  }

  /// What the seat could do if it were to move.
  std::array<bool, n_actions> legal(int seat) const;

  Collection move(int action);

 private:
  void deal(int seat, int count);

  Collection end_trick();

  Deck deck_{};
  std::array<Hand, 4> hands_{};
  std::array<Play, 52> history_{};
  Play best_{};
  std::array<int, 2> scores_{};
  int played_ = 0;
  int trump_ = nobody;
  int to_move_ = 0;
  int leader_ = 0;
  int streak_ = nobody;
  int previous_streak_ = nobody;
  int pile_ = 0;
};

}  // namespace canter::tasks
