#pragma once

#include <canter/canter.hpp>

namespace canter::test {

/// Observes the number of steps so far, pays 1 for each, and ends as it is told.
class Counter : public Env {
 public:
  explicit Counter(int length = 3, bool terminates = true, Space action = Space::discrete(2))
      : Env({.observation = Space::box(0, 1000, {1}),
             .action = std::move(action),
             .max_steps = terminates ? 0 : length}),
        length_(terminates ? length : -1) {}

  void reset() override { count = 0; }
  Outcome step(Action /*action*/) override {
    return {.reward = 1, .terminated = ++count == length_};
  }
  void observe(ObservationWriter out) const override { out.set(std::array{count}); }
  bool persist(const Archive& archive) override {
    archive("count", count);
    return true;
  }

 protected:
  int count = 0;

 private:
  int length_;
};

/// One step: shows a cue from 0 to 2, and pays 1 for the action that matches it. With masks, the
/// choice after the matching one is forbidden, and choosing it is an error.
class Cue final : public Env {
 public:
  explicit Cue(const Space& action, bool masked = false)
      : Env({.observation = Space::discrete(3, -1), .action = action, .masked = masked}) {}

  void reset() override { cue_ = rng().below(3); }

  Outcome step(Action action) override {
    const Space& space = spec().agents[0].action;
    double reward = 0;
    for (Index i = 0; i < space.size(); ++i) {
      if (!space.is_discrete()) {
        reward += 1 - std::abs(action.values()[i] - 0.5 * (cue_ - 1));
        continue;
      }
      const int choice = action.choices()[i] - space.starts()[i];
      if (choice < 0 || choice >= space.counts()[i] || (spec().masked && choice == forbidden(i))) {
        throw std::logic_error("an illegal action was played");
      }
      reward += choice == cue_ % space.counts()[i] ? 1 : 0;
    }
    return {.reward = reward / static_cast<double>(space.size()), .terminated = true};
  }

  void observe(ObservationWriter out) const override {
    out.set(std::array{cue_ - 1});
    const auto counts = spec().agents[0].action.counts();
    for (Index i = 0, first = 0; spec().masked && i < std::ssize(counts); first += counts[i++]) {
      out.mask()[first + forbidden(i)] = 0;
    }
  }

 private:
  int forbidden(Index i) const { return (cue_ + 1) % spec().agents[0].action.counts()[i]; }

  int cue_ = 0;
};

/// Agents that move at once. Each sees and earns its number plus one, and lives from its step of
/// arrival for its number of steps.
class Lives final : public MultiAgentEnv {
 public:
  struct Life {
    int arrives;
    int steps;
  };

  explicit Lives(std::vector<Life> lives)
      : MultiAgentEnv(spec_for(lives)), lives_(std::move(lives)) {}

  void reset() override { time_ = 0; }
  void step(JointAction /*actions*/, std::span<Outcome> outcomes) override {
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      if (!must_act(agent)) continue;
      const auto [arrives, steps] = lives_[agent];
      outcomes[agent] = {.reward = agent + 1.0, .terminated = time_ + 1 == arrives + steps};
    }
    ++time_;
  }
  bool must_act(int agent) const override {
    return time_ >= lives_[agent].arrives && time_ < lives_[agent].arrives + lives_[agent].steps;
  }
  void observe(int agent, ObservationWriter out) const override {
    out.set(std::array{agent + 1, time_});
  }
  bool persist(const Archive& archive) override {
    archive("time", time_);
    return true;
  }

 private:
  static EnvSpec spec_for(const std::vector<Life>& lives) {
    EnvSpec spec;
    for (std::size_t i = 0; i < lives.size(); ++i) {
      spec.agents.push_back({.name = fmt::format("agent_{}", i),
                             .observation = Space::box(0, 1000, {2}),
                             .action = Space::discrete(2)});
    }
    return spec;
  }

  std::vector<Life> lives_;
  int time_ = 0;
};

/// Noughts and crosses. An empty square is 0, the observer's 1, and the other player's -1.
class TicTacToe final : public MultiAgentEnv {
 public:
  TicTacToe()
      : MultiAgentEnv({.agents = {player("X"), player("O")}, .masked = true, .turn_based = true}) {}

  void reset() override {
    board_ = {};
    moves_ = 0;
  }
  void step(JointAction actions, std::span<Outcome> outcomes) override {
    const int mover = moves_++ % 2;
    int& square = board_.at(actions[mover].choice());
    if (square != 0) throw std::logic_error("an illegal move was played");
    square = sign(mover);
    const auto line = [&](int first, int stride) {
      return board_[first] + board_[first + stride] + board_[first + 2 * stride] == 3 * square;
    };
    bool won = line(0, 4) || line(2, 2);
    for (int i = 0; i < 3; ++i) won = won || line(3 * i, 1) || line(i, 3);
    outcomes[mover] = {.reward = won ? 1.0 : 0.0, .terminated = won || moves_ == 9};
    outcomes[1 - mover] = {.reward = -outcomes[mover].reward,
                           .terminated = outcomes[mover].terminated};
  }
  bool must_act(int agent) const override { return agent == moves_ % 2; }
  void observe(int agent, ObservationWriter out) const override {
    for (int i = 0; i < 9; ++i) {
      out.values()[i] = static_cast<float>(board_[i] * sign(agent));
      out.mask()[i] = board_[i] == 0 ? 1 : 0;
    }
  }
  bool persist(const Archive& archive) override {
    archive("board", board_);
    archive("moves", moves_);
    return true;
  }

 private:
  static AgentSpec player(const char* name) {
    return {.name = name, .observation = Space::box(-1, 1, {9}), .action = Space::discrete(9)};
  }
  static int sign(int agent) { return agent == 0 ? 1 : -1; }

  std::array<int, 9> board_{};
  int moves_ = 0;
};

}  // namespace canter::test
