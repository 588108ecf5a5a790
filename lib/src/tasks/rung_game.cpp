#include "canter/tasks/rung_game.hpp"

namespace canter::tasks {

RungGame RungGame::shuffled(Rng& rng) {
  Deck deck;
  for (int number = 0; Card& card : deck) card.number = number++;
  rng.shuffle(deck);
  return {deck, rng.below(4)};
}

bool RungGame::beats_the_table(Card card) const {
  if (!best_.card.exists()) return true;
  return card.suit() == best_.card.suit() ? card > best_.card : card.suit() == trump_;
}

std::array<bool, RungGame::n_actions> RungGame::legal(int seat) const {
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

RungGame::Collection RungGame::move(int action) {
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

void RungGame::deal(int seat, int count) {
  std::ranges::partial_sort_copy(std::span(deck_).subspan(Index{hand_size} * seat, count),
                                 hands_[seat]);
}

RungGame::Collection RungGame::end_trick() {
  const auto [seat, card] = std::exchange(best_, Play{});
  const bool collects = would_collect(seat) && (card.rank() != Card::ace || tricks_done() == 12);
  to_move_ = leader_ = seat;
  previous_streak_ = std::exchange(streak_, collects ? nobody : seat);
  ++pile_;
  if (!collects) return {};
  scores_[seat % 2] += pile_;
  return {.team = seat % 2, .tricks = std::exchange(pile_, 0)};
}

}  // namespace canter::tasks
