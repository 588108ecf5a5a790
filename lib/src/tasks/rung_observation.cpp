#include "canter/tasks/rung_observation.hpp"

namespace canter::tasks {

void RungObservation::write(const RungGame& game, int seat, std::span<float> out) {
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

int RungObservation::read_one_hot(std::span<const float> seen, Index first, Index width) {
  const auto field = seen.subspan(first, width);
  const auto found = std::ranges::find(field, 1.0F);
  return found == field.end() ? RungGame::nobody : static_cast<int>(found - field.begin());
}

Card RungObservation::read_card(std::span<const float> seen, Index first) {
  const int suit = read_one_hot(seen, first + 13);
  return suit == RungGame::nobody ? Card{} : Card::of(suit, read_one_hot(seen, first, 13) + 2);
}

}  // namespace canter::tasks
