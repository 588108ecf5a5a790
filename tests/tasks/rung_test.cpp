#include "support.hpp"

namespace canter::test {
namespace {

using tasks::Card;
using tasks::RungGame;
using tasks::RungObservation;

int random_move(const RungGame& game, Rng& rng) {
  const auto legal = game.legal(game.to_move());
  while (true) {
    if (const int action = rng.below(RungGame::n_actions); legal[action]) return action;
  }
}

RungGame::Deck ordered_deck() {
  RungGame::Deck deck;
  for (int number = 0; Card& card : deck) card.number = number++;
  return deck;
}

/// Recounts a finished game from its history alone. Returns what is wrong with it, if anything.
std::string_view audit(const RungGame& game, const RungGame::Deck& deck, int leader) {
  std::array<std::array<int, 4>, 4> held{};
  std::array<int, 52> owner{};
  for (int i = 0; i < 52; ++i) ++held[owner[deck[i].number] = i / 13][deck[i].suit()];
  std::array<int, 2> scores{};
  int last_collection = 0;
  int last_winner = -1;
  for (int number = 1; number <= game.tricks_done(); ++number) {
    if (std::ranges::max(scores) >= 7) return "play went on after a win";
    const auto trick = game.history().subspan(Index{4} * (number - 1), 4);
    const int led = trick[0].card.suit();
    for (int turn = 0; const auto& [seat, card] : trick) {
      if (seat != (leader + turn++) % 4) return "a card was played out of turn";
      if (std::exchange(owner[card.number], -1) != seat) return "a card was not its player's";
      if (card.suit() != led && held[seat][led] > 0) return "a suit was not followed";
      --held[seat][card.suit()];
    }
    const auto [winner, card] = std::ranges::max(trick, {}, [&](const RungGame::Play& play) {
      return std::tuple(play.card.suit() == game.trump(), play.card.suit() == led,
                        play.card.rank());
    });
    const bool two_in_a_row = winner == last_winner && number - last_collection >= 2;
    if (number == 13 || (two_in_a_row && number >= 3 && card.rank() != Card::ace)) {
      scores[winner % 2] += number - std::exchange(last_collection, number);
    }
    leader = last_winner = winner;
  }
  if (scores != std::array{game.score(0), game.score(1)}) return "the scores are wrong";
  if (scores[0] + scores[1] != game.tricks_done() || game.pile() != 0) return "a trick is missing";
  return scores[game.winner()] >= 7 && scores[1 - game.winner()] < 7 ? "" : "the winner is wrong";
}

/// Plays a deal in which the given seats win the tricks in turn, with an ace where the seat's
/// letter is a capital. Returns what each trick collected, as in "..3.2".
std::string collections(std::string_view winners) {
  // Each trick is of one suit, and its winner holds the highest of its four cards. Suit 3 is trump,
  // and comes last. Each suit has one card to spare, for the thirteenth trick.
  RungGame::Deck deck;
  std::vector<std::array<Card, 4>> tricks;
  for (int suit = 0; suit < 4; ++suit) {
    std::vector<int> ranks(13);
    std::iota(ranks.begin(), ranks.end(), 2);
    for (int i = 0; i < 3; ++i) {
      const char letter = winners.at(tricks.size());
      const int winner = std::tolower(letter) - 'a';
      auto& trick = tricks.emplace_back();
      for (int seat = 0; seat < 4; ++seat) {
        const auto kept = ranks.back() == Card::ace && std::islower(letter) != 0 ? 2 : 1;
        const auto taken = seat == winner ? ranks.end() - kept : ranks.begin();
        trick[seat] = Card::of(suit, *taken);
        ranks.erase(taken);
      }
    }
    const int seat = (std::tolower(winners.at(12)) - 'a' + suit + 1) % 4;
    deck[13 * seat + 12] = Card::of(suit, ranks[0]);
  }
  for (int i = 0; i < 48; ++i) deck[13 * (i % 4) + i / 4] = tricks[i / 4][i % 4];

  RungGame game(deck, 0);
  game.move(RungGame::hand_size + 3);
  std::string collected;
  for (int i = 0; game.winner() == RungGame::nobody; ++i) {
    const RungGame::Hand& hand = game.hand(game.to_move());
    const auto slot = std::ranges::find(hand, deck[13 * game.to_move() + i / 4]) - hand.begin();
    const int count = game.move(static_cast<int>(slot)).tricks;
    if (i % 4 == 3) collected += count == 0 ? "." : std::to_string(count);
  }
  return collected;
}

}  // namespace

TEST_CASE("100,000 random games of Rung keep the rules, and hide the hidden cards") {
  Rng rng(0);
  std::vector<float> seen(RungObservation::size);
  std::vector<float> seen_after_swap(RungObservation::size);
  int swaps = 0;
  for (int number = 0; number < 100'000; ++number) {
    RungGame::Deck deck = ordered_deck();
    rng.shuffle(deck);
    const int caller = rng.below(4);
    RungGame game(deck, caller);
    const int stop = rng.below(53);
    RungGame stopped;
    for (int turn = 0; game.winner() == RungGame::nobody; ++turn) {
      if (turn <= stop) stopped = game;
      game.move(random_move(game, rng));
    }
    if (const auto fault = audit(game, deck, caller); !fault.empty()) FAIL(number << ": " << fault);

    // Swap two unplayed cards between two other players, and play the same cards again.
    const int seat = rng.below(4);
    const int first = (seat + 1 + rng.below(3)) % 4 * 13 + rng.below(13);
    const int second = (seat + 1 + rng.below(3)) % 4 * 13 + rng.below(13);
    const auto is_played = [&](int i) {
      return std::ranges::count(stopped.history(), deck[i], &RungGame::Play::card) > 0;
    };
    if (first / 13 == second / 13 || is_played(first) || is_played(second)) continue;
    std::swap(deck[first], deck[second]);
    RungGame swapped(deck, caller);
    if (stop > 0) swapped.move(RungGame::hand_size + stopped.trump());
    const auto replays = [&](const RungGame::Play& play) {
      const auto slot =
          std::ranges::find(swapped.hand(play.seat), play.card) - swapped.hand(play.seat).begin();
      if (!swapped.legal(play.seat)[slot]) return false;  // the swap has given it the suit
      swapped.move(static_cast<int>(slot));
      return true;
    };
    if (!std::ranges::all_of(stopped.history(), replays)) continue;
    ++swaps;
    for (const auto write : {RungObservation::write, tasks::RungCompactObservation::write}) {
      write(stopped, seat, seen);
      write(swapped, seat, seen_after_swap);
      if (seen != seen_after_swap) FAIL(number << ": a hidden card shows");
    }
  }
  CHECK(swaps > 15'000);
}

TEST_CASE("Rung's mask allows every card that the rules do, and the caller sees only five") {
  RungGame game(ordered_deck(), 1);  // each seat holds one whole suit
  CHECK(std::ranges::count_if(game.hand(1), &Card::exists) == 5);
  CHECK(std::ranges::count(game.legal(1), true) == 4);
  CHECK_THROWS_WITH(game.move(0), has("seat 1 cannot take action 0"));
  game.move(RungGame::hand_size + 3);
  game.move(12);
  CHECK(std::ranges::count(game.legal(2), true) == 13);  // it has none of the suit
  for (int i = 0; i < 3; ++i) game.move(0);
  CHECK(game.to_move() == 3);  // the lowest trump beat the ace
  CHECK(!game.legal(3)[0]);
}

TEST_CASE("each rule of collecting in Rung") {
  CHECK(collections("aaabbabababab") == "..3.2.......8");   // not before the third; the last always
  CHECK(collections("acacacbdbdbda") == "............13");  // partners in turn do not
  CHECK(collections("baAaaabbbbbab") == "...4.2.2.2..3");   // an ace does not, but keeps the streak
  CHECK(collections("abababbaaaaaa") == "......7");         // seven win at once
  CHECK(collections("abababababaaA") == "...........12");
}

TEST_CASE("Rung's rewards add up") {
  const auto reward = GENERATE(tasks::RungReward::win, tasks::RungReward::shaped);
  tasks::Rung checked_alone({.reward = reward});
  check_env(checked_alone, 200);

  const auto table = std::make_shared<tasks::Rung>(tasks::RungOptions{.reward = reward});
  EnvPool envs({table});
  Rng rng(0);
  Actions actions(envs.spec());
  for (int number = 0; number < 50; ++number) {
    envs.batch();
    RungGame game = table->game();
    while (game.winner() == RungGame::nobody) {
      const int action = random_move(game, rng);
      actions.set(game.to_move(), action);
      game.move(action);
      envs.step(actions);
    }
    const std::vector<double>& returns = envs.episodes().just_ended().front().returns;
    for (int seat = 0; seat < 4; ++seat) {
      const double sign = seat % 2 == game.winner() ? 1 : -1;
      double shaped = (game.score(seat % 2) - game.score(1 - seat % 2) + 43 * sign) / 56;
      for (const auto& [player, card] : game.history()) {
        if (player == seat)
          shaped -= (card.rank() - 1) / (card.suit() == game.trump() ? 650.0 : 1300.0);
      }
      REQUIRE_THAT(returns[seat], near(reward == tasks::RungReward::win ? sign : shaped));
    }
  }
}

TEST_CASE("Rung's rule players win at least 75% of 10,000 games against random ones") {
  auto envs = vectorize<tasks::Rung>(4);
  tasks::RungRulePlayer rule;
  RandomPolicy random;
  const Match result = match(rule, random, envs, {.episodes = 10'000});
  CHECK(result.win_rate() >= 0.75);

  auto compact =
      vectorize<tasks::Rung>(4, {}, tasks::RungOptions{.encoding = tasks::RungEncoding::compact});
  CHECK(match(rule, random, compact, {.episodes = 10'000}).wins == result.wins);  // the same games
  CHECK_NOTHROW(check_env(compact[0]));
}

TEST_CASE("Rung's state has every hand from the mover's on, and only a central critic reads it") {
  CHECK_FALSE(tasks::Rung().spec().state.has_value());
  auto envs = vectorize<tasks::Rung>(1, {}, tasks::RungOptions{.all_hands = true});
  const tasks::RungGame& game = dynamic_cast<tasks::Rung&>(envs[0]).game();
  PPO ppo(envs.spec(), {.n_steps = 50, .hidden = {8}, .central_critic = true});
  for (int move = 0; move < 200; ++move) {
    ppo.observe(envs.step(ppo.act(envs.batch())));
    if (game.trump() == tasks::RungGame::nobody) continue;
    const auto state = envs.batch().state(0).values();
    REQUIRE(state.sum() == static_cast<float>(52 - game.history().size()));
    for (const tasks::Card card : game.hand((game.to_move() + 2) % 4)) {
      if (card.exists() && card.suit() == game.trump())
        REQUIRE(state[2 * 52 + card.rank() - 2] == 1);
    }
  }
  NamedTensors weights = ppo.policy().parameters();
  CHECK(weights["actor.hidden.0.weight"].width() == 1486);
  CHECK(weights["critic.hidden.0.weight"].width() == 1486 + 208);
}

}  // namespace canter::test
