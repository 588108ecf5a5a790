#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "canter/math/ratings.hpp"
#include "canter/run/evaluate.hpp"

namespace canter {

/// Games from one player's side. Its team wins if its agents' mean return is above every other's.
struct Record {
  int wins = 0;
  int draws = 0;
  int losses = 0;

  int games() const { return wins + draws + losses; }
  double win_rate() const { return static_cast<double>(wins) / games(); }
  /// With 95% confidence.
  std::pair<double, double> win_rate_interval() const { return wilson_interval(wins, games()); }
  double points() const { return wins + draws / 2.0; }
};

struct Match : Record {
  std::vector<Record> by_team;                 ///< the games in which it played each team
  std::vector<std::vector<Episode>> episodes;  ///< likewise

  /// The returns of the player's own seats, which are NaN in `per_agent` for one that it never
  /// took. Its episodes have all the seats.
  Evaluation evaluation(const EnvSpec& spec) const;

  /// Whether there were many games and each team's all ended alike, so that they count as one.
  bool is_one_game_repeated() const;
};

/// One policy for a team's seats, and another for all the rest.
class Lineup final : public Policy {
 public:
  Lineup(Policy& player, int team, Policy& opponent, const EnvSpec& spec)
      : player_(&player), opponent_(&opponent), team_(team), teams_(spec.team_of_each_agent()) {}

  void act(const Decisions& decisions, Actions& actions) override;

 private:
  Policy* player_;
  Policy* opponent_;
  int team_;
  std::vector<int> teams_;
  std::vector<int> rows_;
};

/// `options.episodes` games, in an equal share of which the player takes each team's seats.
Match match(Policy& player, Policy& opponent, VecEnv& envs, const EvaluateOptions& options = {},
            const std::function<void()>& heartbeat = {});

struct Tournament {
  std::vector<std::vector<Record>> records;  ///< of player i against player j: the win matrix
  std::vector<double> elo;                   ///< with a mean of 0
};

/// A match of `options.episodes` games between each pair of players. With more than two teams,
/// where a player sits alone against copies of the other, each pair plays both ways round.
Tournament tournament(const std::vector<Policy*>& players, VecEnv& envs,
                      const EvaluateOptions& options = {},
                      const std::function<void()>& heartbeat = {});

}  // namespace canter
