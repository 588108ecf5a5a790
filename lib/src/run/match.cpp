#include "canter/run/match.hpp"

namespace canter {

Evaluation Match::evaluation(const EnvSpec& spec) const {
  const std::vector<int> teams = spec.team_of_each_agent();
  std::vector<Episode> all;
  std::vector<double> own;
  std::vector<double> per_agent(teams.size(), NAN);
  for (int team = 0; const std::vector<Episode>& games : episodes) {
    const std::vector<double> means = Evaluation::of(games).per_agent;
    own.resize(all.size() + games.size());
    for (std::size_t agent = 0; agent < means.size(); ++agent) {
      if (teams[agent] != team) continue;
      per_agent[agent] = means[agent];
      for (std::size_t i = all.size(); const Episode& game : games) own[i++] += game.returns[agent];
    }
    all.insert(all.end(), games.begin(), games.end());
    ++team;
  }
  Evaluation result = Evaluation::of(std::move(all));
  const Summary summary = Summary::of(own);
  result.mean = summary.mean;
  result.std = summary.std;
  result.per_agent = std::move(per_agent);
  return result;
}

bool Match::is_one_game_repeated() const {
  const auto differ = [](const Episode& a, const Episode& b) {
    return a.length != b.length || a.returns != b.returns;
  };
  return games() >= 20 && std::ranges::all_of(episodes, [&](const std::vector<Episode>& some) {
           return std::ranges::adjacent_find(some, differ) == some.end();
         });
}

void Lineup::act(const Decisions& decisions, Actions& actions) {
  for (const bool is_player : {true, false}) {
    rows_.clear();
    std::ranges::copy_if(decisions.rows, std::back_inserter(rows_), [&](int row) {
      return (teams_[decisions.batch.layout()[row].agent] == team_) == is_player;
    });
    if (rows_.empty()) continue;
    Decisions share = decisions;
    share.rows = rows_;
    (is_player ? player_ : opponent_)->act(share, actions);
  }
}

Match match(Policy& player, Policy& opponent, VecEnv& envs, const EvaluateOptions& options,
            const std::function<void()>& heartbeat) {
  const std::vector<int> teams = envs.spec().team_of_each_agent();
  const int n_teams = envs.spec().n_teams();
  if (n_teams < 2) fail("a match needs an environment with two teams or more");
  Rng seeds(checked(options).seed);
  Match result;
  for (int team = 0; team < n_teams; ++team) {
    EvaluateOptions share = options;
    share.episodes = (options.episodes + n_teams - 1 - team) / n_teams;
    share.seed = static_cast<std::int64_t>(seeds() >> 1U);
    Lineup lineup(player, team, opponent, envs.spec());
    Record& record = result.by_team.emplace_back();
    auto& episodes = result.episodes.emplace_back();
    if (share.episodes > 0) episodes = evaluate(lineup, envs, share, heartbeat).episodes;

    for (const Episode& episode : episodes) {
      const double points = points_of(team, teams, episode.returns);
      int Record::* outcome = points == 1   ? &Record::wins
                              : points == 0 ? &Record::losses
                                            : &Record::draws;
      ++(record.*outcome);
      ++(result.*outcome);
    }
  }
  return result;
}

Tournament tournament(const std::vector<Policy*>& players, VecEnv& envs,
                      const EvaluateOptions& options, const std::function<void()>& heartbeat) {
  const std::size_t n = players.size();
  std::vector records(n, std::vector<Record>(n));
  std::vector points(n, std::vector<double>(n));
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j) {
      if (i == j) continue;
      const auto [wins, draws, losses] = records[j][i];
      records[i][j] = j < i && envs.spec().n_teams() == 2
                          ? Record{.wins = losses, .draws = draws, .losses = wins}
                          : Record(match(*players[i], *players[j], envs, options, heartbeat));
      points[i][j] = records[i][j].points();
    }
  }
  return {.records = records, .elo = elo_ratings(points)};
}

}  // namespace canter
