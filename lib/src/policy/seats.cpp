#include "canter/policy/seats.hpp"

#include <algorithm>
#include <cmath>

#include "canter/math/ratings.hpp"

namespace canter {

namespace {

class PolicyForEachSeat final : public Policy {
 public:
  PolicyForEachSeat(std::vector<std::shared_ptr<Policy>> assigned, Policy& others)
      : assigned_(std::move(assigned)), others_(&others) {}

  void act(const Decisions& decisions, Actions& actions) override {
    for (int seat = 0; seat < std::ssize(assigned_); ++seat) {
      rows_.clear();
      std::ranges::copy_if(decisions.rows, std::back_inserter(rows_),
                           [&](int row) { return decisions.batch.layout()[row].agent == seat; });
      Decisions share = decisions;
      share.rows = rows_;
      if (!rows_.empty()) (assigned_[seat] ? *assigned_[seat] : *others_).act(share, actions);
    }
  }

 private:
  std::vector<std::shared_ptr<Policy>> assigned_;
  Policy* others_;
  std::vector<int> rows_;
};

}  // namespace

Seats::Seats(const EnvSpec& spec, const PoolOptions& options)
    : options_(checked(options)),
      teams_(spec.team_of_each_agent()),
      seats_(spec.agents.size()),
      playing_(spec.rows()),
      returns_(spec.rows()),
      in_use_(options.pool_size > 0) {
  if (in_use_ && spec.n_teams() < 2)
    fail("option 'pool_size' needs an environment with two teams or more");
}

void Seats::assign(int agent, std::shared_ptr<Policy> policy) {
  seat(agent, {.player = policy ? assigned : learning, .policy = std::move(policy)});
}

void Seats::freeze(int agent) { seat(agent, {.player = frozen}); }

std::unique_ptr<Policy> Seats::lineup(Policy& learner) const {
  std::vector<std::shared_ptr<Policy>> players;
  for (const Seat& seat : seats_) {
    if (seat.player == assigned && !seat.policy)
      fail("another policy played seat {} in the saved run: assign it again", players.size());
    players.push_back(seat.policy);
  }
  return std::make_unique<PolicyForEachSeat>(std::move(players), learner);
}

void Seats::seat(int agent, const Seat& player) {
  if (agent < 0 || agent >= std::ssize(seats_))
    fail("there are {} seats, so none has the number {}", seats_.size(), agent);
  seats_[agent] = player;
  in_use_ = true;
  // A game that was loaded has lost its assigned players, so there a change holds at once.
  for (std::size_t row = agent; row < playing_.size(); row += seats_.size()) {
    if (playing_[row].player == assigned && !playing_[row].policy) playing_[row] = player;
  }
}

std::optional<double> Seats::pool_score() const {
  double points = 0;
  double games = 0;
  for (std::int64_t number = taken_ - pool_size_; number < taken_; ++number) {
    const Snapshot& snapshot = snapshots_.at(number);
    const double played = snapshot.games - 1;  // each starts from a draw
    points += played * snapshot.score;
    games += played;
  }
  return games > 0 ? std::optional(points / games) : std::nullopt;
}

void Seats::keep_score(const Batch& batch, int env) {
  const int first = batch.row(env, 0);
  const auto returns = std::span(returns_).subspan(first, seats_.size());
  for (int row = first; double& sum : returns)
    sum = batch.stepped(env) ? sum + batch.exact_reward(row++) : 0;
  if (!batch.episode_ended(env)) return;

  const auto table = std::span(playing_).subspan(first, seats_.size());
  const auto own = std::ranges::find(table, learning, &Seat::player);
  const std::int64_t snapshot = std::ranges::max_element(table, {}, &Seat::player)->player;
  if (snapshot >= 0 && own != table.end()) {
    constexpr double remembered = 100;  // games, since the learner changes
    Snapshot& opponent = snapshots_.at(snapshot);
    opponent.games = std::min(opponent.games + 1, remembered);
    opponent.score +=
        (points_of(teams_[own - table.begin()], teams_, returns) - opponent.score) / opponent.games;
  }
  std::ranges::fill(returns, 0);
}

/// Prioritised fictitious self-play (Vinyals et al. 2019):  P is in proportion to (1 -
/// score)^power. A floor keeps every snapshot in play, so that its score can change.
std::int64_t Seats::draw_snapshot(Rng& rng) const {
  if (options_.pool_priority == 0) return taken_ - 1 - rng.below(pool_size_);
  const auto weight = [&](std::int64_t number) {
    return std::pow(std::max(1 - snapshots_.at(number).score, 0.05), options_.pool_priority);
  };
  double total = 0;
  for (int age = 1; age <= pool_size_; ++age) total += weight(taken_ - age);
  double left = rng.uniform(0, total);
  for (int age = 1; age < pool_size_; ++age) {
    left -= weight(taken_ - age);
    if (left < 0) return taken_ - age;
  }
  return taken_ - pool_size_;
}

void Seats::choose_players(int env, Rng& rng) {
  const auto table = std::span(playing_).subspan(env * seats_.size(), seats_.size());
  std::ranges::copy(seats_, table.begin());
  if (pool_size() == 0 || rng.uniform() >= options_.pool_share) return;

  rows_.clear();
  for (int agent = 0; agent < std::ssize(seats_); ++agent) {
    if (seats_[agent].player == learning) rows_.push_back(agent);
  }
  if (rows_.empty()) return;
  const int learning_team = teams_[rows_[rng.below(static_cast<int>(rows_.size()))]];
  const std::int64_t snapshot = draw_snapshot(rng);
  for (const int agent : rows_) {
    if (teams_[agent] != learning_team) table[agent].player = snapshot;
  }
}

/// One that has left the pool is kept until its last game has ended.
void Seats::forget_unused_snapshots() {
  std::erase_if(snapshots_, [&](const auto& entry) {
    return entry.first < taken_ - pool_size() &&
           std::ranges::count(playing_, entry.first, &Seat::player) == 0;
  });
}

Policy& Seats::policy_of(const Batch& batch, int row, Policy& learner) {
  Seat& seat = playing_[row];
  if (seat.player == frozen) return learner;
  if (seat.player != assigned) return *snapshots_.at(seat.player).policy;
  if (!seat.policy) seat.policy = seats_[batch.layout()[row].agent].policy;  // after a load
  if (!seat.policy)
    fail("another policy played this seat in the saved run: assign it again ({})",
         batch.where(row));
  return *seat.policy;
}

std::span<const int> Seats::play_others(const Batch& batch, Policy& learner, std::int64_t steps,
                                        Rng& rng, Actions& actions) {
  if (options_.pool_size > 0 && steps >= next_snapshot_) {
    snapshots_[taken_++] = {.policy = learner.clone()};
    pool_size_ = std::min(pool_size_ + 1, options_.pool_size);
    next_snapshot_ = (steps / options_.pool_interval + 1) * options_.pool_interval;
    forget_unused_snapshots();
  }
  for (int env = 0; env < batch.spec().n_envs; ++env) {
    if (!batch.stepped(env) && !batch.is_fresh(env)) continue;  // it waits, in the middle of a game
    if (options_.pool_size > 0) keep_score(batch, env);
    if (batch.episode_ended(env) || !batch.stepped(env)) choose_players(env, rng);
  }

  learner_rows_.clear();
  waiting_.clear();
  for (int row = 0; row < batch.rows(); ++row) {
    if (!batch.must_act(row)) continue;
    if (playing_[row].player == learning) {
      learner_rows_.push_back(row);
    } else {
      waiting_.emplace_back(&policy_of(batch, row, learner), row);
    }
  }
  // One call for each player, in the order of their first rows.
  while (!waiting_.empty()) {
    Policy* player = waiting_.front().first;
    rows_.clear();
    for (const auto& [policy, row] : waiting_) {
      if (policy == player) rows_.push_back(row);
    }
    std::erase_if(waiting_, [&](const auto& entry) { return entry.first == player; });
    player->act({.batch = batch, .rows = rows_, .rng = rng, .memory = &memory_}, actions);
  }
  return learner_rows_;
}

void Seats::restart() {
  snapshots_.clear();
  memory_.clear();
  taken_ = next_snapshot_ = pool_size_ = 0;
  std::ranges::fill(playing_, Seat{});
  std::ranges::fill(returns_, 0);
}

void Seats::persist(const Archive& archive, const Policy& learner) {
  std::vector<std::int64_t> numbers;
  numbers.reserve(snapshots_.size());
  for (const auto& [number, snapshot] : snapshots_) numbers.push_back(number);
  archive.resizable("snapshots", numbers);
  archive("memory", memory_);
  archive.count("taken", taken_);
  archive.count("next_snapshot", next_snapshot_);
  if (archive.is_loading()) snapshots_.clear();
  for (const std::int64_t number : numbers) {
    Snapshot& snapshot = snapshots_[number];
    if (archive.is_loading()) snapshot.policy = learner.clone();
    snapshot.policy->persist(archive["pool"][number]);
    archive["scores"][number].optional("score", snapshot.score);
    archive["scores"][number].optional("games", snapshot.games);
    archive.check(snapshot.score >= 0 && snapshot.score <= 1 && snapshot.games >= 1, "scores");
  }
  if (options_.pool_size > 0 && archive.has("returns") &&
      archive.has_rows("returns", std::ssize(returns_)))
    archive("returns", returns_);
  archive.check(
      snapshots_.empty() || (snapshots_.begin()->first >= 0 && snapshots_.rbegin()->first < taken_),
      "snapshots");
  if (archive.is_loading()) {  // the saved pool may have had another size
    for (pool_size_ = 0;
         pool_size_ < options_.pool_size && snapshots_.contains(taken_ - 1 - pool_size_);)
      ++pool_size_;
  }

  for (auto [name, seats] : {std::pair("seats", &seats_), std::pair("playing", &playing_)}) {
    std::vector<std::int64_t> players(seats->size());
    std::ranges::transform(*seats, players.begin(), &Seat::player);
    if (seats == &playing_ && !archive.has_rows(name, std::ssize(players))) continue;
    archive(name, players);
    for (std::size_t i = 0; archive.is_loading() && i < players.size(); ++i) {
      archive.check(players[i] >= assigned && (players[i] < 0 || snapshots_.contains(players[i])),
                    name);
      Seat& seat = (*seats)[i];
      if (seats == &playing_ || !seat.policy)
        seat = {.player = players[i]};  // an assignment stands
      in_use_ = in_use_ || players[i] != learning;
    }
  }
}

}  // namespace canter
