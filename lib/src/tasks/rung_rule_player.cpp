#include "canter/tasks/rung_rule_player.hpp"

namespace canter::tasks {

void RungRulePlayer::act(const Decisions& decisions, Actions& actions) {
  for (const int row : decisions.rows) {
    const Observation seen = decisions.batch.observation(row);
    actions.set(row, choose(read(seen.as<float>()), seen.mask()));
  }
}

int RungRulePlayer::choose(const Situation& now, std::span<const std::uint8_t> legal) {
  if (legal.back() != 0) {
    return RungGame::hand_size +
           static_cast<int>(std::ranges::max_element(now.suits) - now.suits.begin());
  }
  const auto cost = [&](int slot) {
    const auto [rank, is_trump, wins] = now.hand[slot];
    if (legal[slot] == 0) return 1000;
    if (now.leads) return -rank;
    return rank + (is_trump ? 13 : 0) + (wins == now.partner_wins ? 100 : 0);
  };
  return std::ranges::min(std::views::iota(0, RungGame::hand_size), {}, cost);
}

RungRulePlayer::Situation RungRulePlayer::read(std::span<const float> seen) {
  if (std::ssize(seen) == RungObservation::size) return read_full(seen);
  if (std::ssize(seen) == RungCompactObservation::size) return read_compact(seen);
  fail("the rule player plays only Rung");
}

RungRulePlayer::Situation RungRulePlayer::read_full(std::span<const float> seen) {
  using At = RungObservation;
  const int best_seat = At::read_one_hot(seen, At::best_seat);
  Situation now{.leads = best_seat == RungGame::nobody,
                .partner_wins = best_seat == At::read_one_hot(seen, At::neighbours)};
  for (int slot = 0; slot < RungGame::hand_size; ++slot) {
    const Card card = At::read_card(seen, At::hand + slot * At::card_width);
    if (!card.exists()) continue;
    now.suits[card.suit()] += static_cast<float>(100 + card.rank());
    now.hand[slot] = {.rank = card.rank(),
                      .is_trump = seen[At::trump + card.suit()] != 0,
                      .wins = seen[At::beats_the_table + slot] != 0};
  }
  return now;
}

RungRulePlayer::Situation RungRulePlayer::read_compact(std::span<const float> seen) {
  using At = RungCompactObservation;
  Situation now{.leads = seen[At::place] != 0, .partner_wins = seen[At::best_seat + 2] != 0};
  for (int suit = 0; suit < 4; ++suit) {
    now.suits[suit] = 100 * seen[At::call + suit] + seen[At::call + 4 + suit];
  }
  for (Index slot = 0; slot < RungGame::hand_size; ++slot) {
    const auto card = seen.subspan(slot * At::slot_width);
    now.hand[slot] = {.rank = static_cast<int>(std::lround(12 * card[At::rank])) + 2,
                      .is_trump = card[At::is_trump] != 0,
                      .wins = card[At::beats_the_table] != 0};
  }
  return now;
}

}  // namespace canter::tasks
