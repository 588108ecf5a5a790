#pragma once

// A person at the south seat of a Rung table.

#include <canter/canter.hpp>

#include <iostream>

class RungTerminal final : public canter::Policy {
 public:
  using Game = canter::tasks::RungGame;

  /// `others` plays the other three seats.
  RungTerminal(const canter::tasks::Rung& table, canter::Policy& others)
      : table_(&table), others_(&others) {}

  void act(const canter::Decisions& decisions, canter::Actions& actions) override {
    const Game& game = table_->game();
    const int seat = game.to_move();
    if (seat == 0) {
      actions.set(seat, ask(game));
    } else {
      others_->act(decisions, actions);
    }
    const int action = actions[seat].choice();
    fmt::print("{} {} {}\n", table_->spec().agents[seat].name,
               action < Game::hand_size ? "plays" : "calls", name(game, action));
    if (game.trick().size() < 3) return;
    Game after = game;
    const int collected = after.move(action).tricks;
    fmt::print("-- {} wins the trick, and {}\n", table_->spec().agents[after.to_move()].name,
               collected > 0 ? fmt::format("collects {}", collected) : "has the streak");
  }

 private:
  static std::string name(const Game& game, int action) {
    constexpr std::string_view suits = "CDHS";
    constexpr std::array ranks{"2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A"};
    if (action >= Game::hand_size) return {suits[action - Game::hand_size]};
    const canter::tasks::Card card = game.hand(game.to_move())[action];
    return card.exists() ? fmt::format("{}{}", ranks[card.rank() - 2], suits[card.suit()]) : "";
  }

  static int ask(const Game& game) {
    std::vector<std::string> hand;
    std::map<std::string, int> legal;
    std::vector<std::string> offered;
    for (int action = 0; action < Game::n_actions; ++action) {
      const std::string text = name(game, action);
      if (action < Game::hand_size && !text.empty()) hand.push_back(text);
      if (game.legal(0)[action]) legal[offered.emplace_back(text)] = action;
    }
    const bool calls = game.trump() == Game::nobody;
    fmt::print(
        "\nYou have collected {} and they {}, with {} in the pile. Trump: {}. Your hand: {}\n",
        game.score(0), game.score(1), game.pile(),
        calls ? "yours to call" : name(game, Game::hand_size + game.trump()), fmt::join(hand, " "));
    while (true) {
      fmt::print("{} one of {}: ", calls ? "Call" : "Play", fmt::join(offered, " "));
      std::fflush(stdout);
      std::string entry;
      if (!std::getline(std::cin, entry)) canter::fail("the input ended before the hand did");
      std::erase_if(entry, [](unsigned char c) { return std::isspace(c) != 0; });
      std::ranges::transform(entry, entry.begin(), [](unsigned char c) { return std::toupper(c); });
      if (const auto found = legal.find(entry); found != legal.end()) return found->second;
      fmt::print("That is not one of them.\n");
    }
  }

  const canter::tasks::Rung* table_;
  canter::Policy* others_;
};

inline void play_in_terminal(canter::Policy& others, canter::tasks::RungOptions rules,
                             std::int64_t seed) {
  rules.reward = canter::tasks::RungReward::win;
  const auto table = std::make_shared<canter::tasks::Rung>(rules);
  canter::EnvPool room({table});
  RungTerminal terminal(*table, others);
  fmt::print("\nYou are south, and north is your partner.\n");
  const auto result = canter::evaluate(terminal, room, {.episodes = 1, .seed = seed});
  fmt::print("\nYour team {}.\n", result.per_agent[0] > 0 ? "wins" : "loses");
}
