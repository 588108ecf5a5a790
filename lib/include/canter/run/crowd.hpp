#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "canter/run/background.hpp"

namespace canter {

enum class CrowdMode : std::uint8_t { learn, background, play, sample };
constexpr std::array<std::string_view, 4> choices(CrowdMode /*mode*/) {
  return {"learn", "background", "play", "sample"};
}

// clang-format off
#define CANTER_CROWD_OPTIONS(option)                                                               \
  option(CrowdMode, mode, CrowdMode::learn, any_value,                                             \
         "It learns within `act`, or on a thread of its own; or only plays, with its likeliest "   \
         "actions or with samples.")                                                               \
  CANTER_BACKGROUND_OPTIONS(option)
// clang-format on

struct CrowdOptions {
  CANTER_LAZY_OPTIONS(CANTER_CROWD_OPTIONS)
};

/// Agents that come and go, and decide at their own times, as the characters of a game do. Each is
/// known by an id of the caller's:
///
///     crowd.observe(id, {distance, speed});
///     move(crowd.act(id));
///     crowd.reward(id, points);
///     if (is_dead) crowd.terminate(id);
///
/// All who have been observed decide together, in one pass, at the next `act`. There is a place for
/// each agent of each of the spec's `n_envs`.
class Crowd {
 public:
  using Id = std::int64_t;

  /// The learner must outlive it. One that is not built in needs the spec.
  explicit Crowd(Learner& learner, const CrowdOptions& options = {});
  Crowd(Learner& learner, const EnvSpec& spec, const CrowdOptions& options = {});

  const EnvSpec& spec() const { return batch_.spec(); }
  const CrowdOptions& options() const { return options_; }
  /// Everyone keeps their place. To the learner, their next observations start new episodes.
  void set_options(const CrowdOptions& options);

  /// Gives an id the place of one of the spec's agents, in any environment unless one is given.
  /// Where the spec has one agent, `observe` does it.
  void join(Id id, int agent = 0, std::optional<int> env = {});
  /// Frees the place. If its episode has not ended, its last decision is not learned from.
  void leave(Id id);
  bool has(Id id) const;
  /// Which of the spec's agents it is.
  int agent(Id id) const { return batch_.layout()[row_of(id)].agent; }
  const ActionLayout& action_layout(Id id) const { return batch_.layout().actions(row_of(id)); }

  /// What it sees now. `write` gets an ObservationWriter, which also takes the mask.
  template <std::invocable<ObservationWriter> Write>
  void observe(Id id, const Write& write) {
    const bool is_new = spec().n_agents() == 1 && !has(id);
    if (is_new) join(id);
    try {
      const int row = begin_observation(id);
      write(seen_.request_action(row));
      end_observation(row);
    } catch (...) {
      if (is_new) leave(id);
      throw;
    }
  }
  template <class Numbers = std::initializer_list<Number>>
    requires(!std::invocable<Numbers, ObservationWriter>)
  void observe(Id id, const Numbers& numbers) {
    observe(id, [&](ObservationWriter out) { out.set(numbers); });
  }
  /// The global state, if the spec has one. It holds until it is given again.
  template <std::invocable<ObservationWriter> Write>
  void observe_state(int env, const Write& write) {
    write(begin_state(env));
    end_state(env);
  }

  /// Its answer to the last observation. It stays valid until the next `act`.
  Action act(Id id);
  /// Adds to what its last action has earned. Give it before the ending, and not between the first
  /// `act` of a pass and its own.
  void reward(Id id, double amount);
  /// Its episode has reached an ending. It keeps its place, and its next observation starts
  /// another.
  void terminate(Id id) { end(id, {.terminated = true}); }
  /// Its episode is cut off, and could have gone on. Observe it first, in place of acting.
  void truncate(Id id) { end(id, {.truncated = true}); }

  /// Does this with the learner, once that has all that has happened. In the background it returns
  /// at once.
  void post(Background::Task task);
  /// Those are such tasks.
  void save(const std::filesystem::path& path);
  void checkpoint(const std::filesystem::path& path);
  /// Until the learner has taken in all that has happened, and the tasks are done.
  void wait(const std::function<void()>& heartbeat = {});

  /// "steps", "updates", "episodes", the mean "return" and "length" of the latest 100, the last
  /// update's metrics, and all that Background reports.
  NamedNumbers report() const;

 private:
  struct Place {
    std::optional<Id> id{};
    bool is_waiting = false;  // with an observation, for a decision
    bool has_action = false;  // that `act` has not given out
    bool is_open = false;     // whether its latest decision is earning rewards
    bool has_ended = false;   // and has not been observed since
    bool has_final = false;
    Outcome unreported{};  // what the decision that the batch last asked for has come to
    double episode_return = 0;
    std::int64_t episode_length = 0;
  };
  struct Ended {
    int agent = 0;
    double total = 0;
    std::int64_t length = 0;
  };

  int row_of(Id id) const;
  Place& place_between_decisions(Id id, std::string_view call);
  int begin_observation(Id id);
  void end_observation(int row);
  ObservationWriter begin_state(int env);
  void end_state(int env);
  void end(Id id, const Outcome& ending);

  void check_requests();
  void step(bool with_requests);
  void write_step(int env, bool with_requests);
  const Actions& decide(bool follows);
  void start_over();

  Learner* learner_;
  CrowdOptions options_;
  Batch seen_;   // holds the observations that have come since the last step
  Batch batch_;  // the learner's view
  Actions actions_;
  std::vector<Place> places_;             // by row
  std::vector<std::pair<Id, int>> rows_;  // sorted by id
  std::vector<bool> has_state_;           // by environment
  bool has_acted_ = false;                // on the batch as it stands
  std::array<Ended, 100> latest_{};
  std::int64_t episodes_ = 0;
  int interruptions_ = 0;  // in a row, by others who use the learner
  bool needs_finals_;      // of every episode

  // For playing without learning.
  Actions played_;
  Rng rng_;
  RowMemory memory_;
  std::vector<int> acting_;

  std::unique_ptr<Background> background_;
};

}  // namespace canter
