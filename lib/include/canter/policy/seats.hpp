#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/env/policy.hpp"

namespace canter {

// clang-format off
#define CANTER_POOL_OPTIONS(option)                                                                \
  option(int, pool_size, 0, between(0, 10'000),                                                    \
         "How many of the policy's latest snapshots are kept as opponents.")                       \
  option(std::int64_t, pool_interval, 50'000, between(1, 1e18), "Steps between those snapshots.")  \
  option(float, pool_share, 0.5F, between(0, 1),                                                   \
         "The share of games in which one team learns, and a snapshot plays the others.")

#define CANTER_MORE_POOL_OPTIONS(option)                                                           \
  option(float, pool_priority, 0, between(0, 16),                                                  \
         "Draws a snapshot by how often it beats the learner, to this power. 0 draws all alike.")
#define CANTER_POOL_FIELDS(option) CANTER_POOL_OPTIONS(option) CANTER_MORE_POOL_OPTIONS(option)
// clang-format on

struct PoolOptions {
  CANTER_LAZY_OPTIONS(CANTER_POOL_FIELDS)
};

/// Who plays each seat, for any learner. By default the learner plays them all, which is self-play.
/// Players are chosen when a game starts, and never change within it.
class Seats {
 public:
  Seats(const EnvSpec& spec, const PoolOptions& options);

  void set_options(const PoolOptions& options) { options_ = options; }

  /// Another policy plays this seat, from each environment's next game. It is in no checkpoint, so
  /// assign it again after loading one. Null gives the seat back to the learner.
  void assign(int agent, std::shared_ptr<Policy> policy);
  /// The learner's policy plays this seat as it stands at each move, and learns nothing from it.
  void freeze(int agent);
  /// For an evaluation: those who are assigned play their seats, and `learner` plays the rest.
  std::unique_ptr<Policy> lineup(Policy& learner) const;
  /// Whether any but the learner may play.
  bool has_other_players() const { return in_use_; }
  /// The number of snapshots in the pool.
  int pool_size() const { return pool_size_; }
  /// The learner's share of wins in its recent games against them, with a draw as half of one.
  std::optional<double> pool_score() const;

  /// Sets the actions of the rows that others play, and returns those that the learner is to play.
  std::span<const int> play(const Batch& batch, Policy& learner, std::int64_t steps, Rng& rng,
                            Actions& actions) {
    if (in_use_) return play_others(batch, learner, steps, rng, actions);
    return acting_rows(batch, learner_rows_);
  }

  /// Empties the pool, and gives every game under way to the learner.
  void restart();
  /// Snapshots are restored into clones of `learner`.
  void persist(const Archive& archive, const Policy& learner);

 private:
  /// A row's player is one of these, or else the number of a snapshot.
  static constexpr std::int64_t learning = -1, frozen = -2, assigned = -3;

  struct Seat {
    std::int64_t player = learning;
    std::shared_ptr<Policy> policy{};  // if it is assigned
  };

  struct Snapshot {
    std::shared_ptr<Policy> policy;
    double score = 0.5;  // the learner's, against it
    double games = 1;    // that this stands for
  };

  std::span<const int> play_others(const Batch& batch, Policy& learner, std::int64_t steps,
                                   Rng& rng, Actions& actions);
  void seat(int agent, const Seat& player);
  void keep_score(const Batch& batch, int env);
  std::int64_t draw_snapshot(Rng& rng) const;
  void choose_players(int env, Rng& rng);
  void forget_unused_snapshots();
  Policy& policy_of(const Batch& batch, int row, Policy& learner);

  PoolOptions options_;
  std::vector<int> teams_;       // by agent
  std::vector<Seat> seats_;      // by agent, for the next games
  std::vector<Seat> playing_;    // by row, in the games under way
  std::vector<double> returns_;  // likewise
  std::map<std::int64_t, Snapshot> snapshots_;
  std::int64_t taken_ = 0;
  int pool_size_ = 0;  // the latest so many that were taken
  std::int64_t next_snapshot_ = 0;
  bool in_use_;
  RowMemory memory_;
  std::vector<int> learner_rows_;
  std::vector<std::pair<Policy*, int>> waiting_;
  std::vector<int> rows_;
};

}  // namespace canter
