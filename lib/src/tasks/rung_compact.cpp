#include "canter/tasks/rung_compact.hpp"

namespace canter::tasks {

void RungCompactObservation::write(const RungGame& game, int seat, std::span<float> out) {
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

RungCompactObservation::RungCompactObservation(const RungGame& game, int seat)
    : game_(&game), seat_(seat) {
  for (const Card card : game.hand(seat)) own_ |= card.exists() ? bit(card) : 0;
  hidden_ = ~own_;
  for (std::size_t i = 0; const auto& [player, card] : game.history()) {
    hidden_ &= ~bit(card);
    const int led = game.history()[i++ / 4 * 4].card.suit();
    if (card.suit() != led) lacks_[from_here(player)][led] = true;
  }
}

void RungCompactObservation::write_card(Card card, std::span<float> out) const {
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

void RungCompactObservation::write_table(std::span<float> out) const {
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

}  // namespace canter::tasks
