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

  static RungGame shuffled(Rng& rng) {
    Deck deck;
    for (int number = 0; Card& card : deck) card.number = number++;
    rng.shuffle(deck);
    return {deck, rng.below(4)};
  }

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

  bool beats_the_table(Card card) const {
    if (!best_.card.exists()) return true;
    return card.suit() == best_.card.suit() ? card > best_.card : card.suit() == trump_;
  }

  /// Whether this seat collects the pile if it wins this trick with anything but an ace.
  bool would_collect(int seat) const {
    return tricks_done() == 12 || (seat == streak_ && tricks_done() >= 2);
  }

  /// What the seat could do if it were to move.
  std::array<bool, n_actions> legal(int seat) const {
    std::array<bool, n_actions> mask{};
    if (trump_ == nobody) {
      std::fill(mask.begin() + hand_size, mask.end(), true);
      return mask;
    }
    const auto follows = [&](Card card) {
      return card.exists() && !trick().empty() && card.suit() == trick()[0].card.suit();
    };
    const bool must_follow = std::ranges::any_of(hands_[seat], follows);
    std::ranges::transform(hands_[seat], mask.begin(),
                           [&](Card card) { return must_follow ? follows(card) : card.exists(); });
    return mask;
  }

  Collection move(int action) {
    if (winner() != nobody || action < 0 || action >= n_actions || !legal(to_move_)[action]) {
      fail("seat {} cannot take action {} now", to_move_, action);
    }
    if (trump_ == nobody) {
      trump_ = action - hand_size;
      for (int seat = 0; seat < 4; ++seat) deal(seat, hand_size);
      return {};
    }
    const Play play{.seat = to_move_, .card = std::exchange(hands_[to_move_][action], Card{})};
    if (beats_the_table(play.card)) best_ = play;
    to_move_ = (to_move_ + 1) % 4;
    const Collection collection = played_ % 4 == 3 ? end_trick() : Collection{};
    history_[played_++] = play;
    return collection;
  }

 private:
  void deal(int seat, int count) {
    std::ranges::partial_sort_copy(std::span(deck_).subspan(Index{hand_size} * seat, count),
                                   hands_[seat]);
  }

  Collection end_trick() {
    const auto [seat, card] = std::exchange(best_, Play{});
    const bool collects = would_collect(seat) && (card.rank() != Card::ace || tricks_done() == 12);
    to_move_ = leader_ = seat;
    previous_streak_ = std::exchange(streak_, collects ? nobody : seat);
    ++pile_;
    if (!collects) return {};
    scores_[seat % 2] += pile_;
    return {.team = seat % 2, .tricks = std::exchange(pile_, 0)};
  }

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
