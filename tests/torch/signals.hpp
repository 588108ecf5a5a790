#pragma once

#include <canter/canter.hpp>

namespace canter::test {

/// Each agent is given a cue of its own, and is asked for it twice. A right answer pays 1.
class Signals final : public MultiAgentEnv {
 public:
  struct Rules {
    int agents;
    bool takes_turns;
    Space action;  ///< a Box's answer is its sign; a third choice is never right
    bool masked;
    bool hides_cue;     ///< when it asks the second time
    bool stacks;        ///< the first sight and the latest, as two frames
    bool has_contrary;  ///< the third agent looks like the others, but must ignore its cue
  };

  static constexpr int rounds = 2;

  explicit Signals(const Rules& rules) : MultiAgentEnv(spec_for(rules)), rules_(rules) {}

  /// The position of the right choice.
  static int answer(const Rules& rules, int agent, float cue) {
    if (rules.has_contrary && agent == 2) return 0;
    return cue > 0 ? 1 : 0;
  }

  void reset() override {
    moves_ = 0;
    for (float& cue : cues_) cue = rng().below(2) == 0 ? -1 : 1;
  }

  bool must_act(int agent) const override {
    return !rules_.takes_turns || agent == moves_ % rules_.agents;
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    for (int agent = 0; agent < rules_.agents; ++agent) {
      if (must_act(agent)) outcomes[agent].reward = score(agent, actions[agent]);
    }
    ++moves_;
    for (Outcome& outcome : outcomes) outcome.terminated = round() == rounds;
  }

  void observe(int agent, ObservationWriter out) const override {
    const float cue = cues_[agent];
    const float latest = rules_.hides_cue && round() > 0 ? 0 : cue;
    rules_.stacks ? out.set({cue, 0, latest, round()}) : out.set({latest, round()});
    if (!rules_.masked) return;
    // The third option of a choice, and else the last switch's wrong one.
    const ActionLayout::Part& part =
        layout_.parts()[layout_.counts()[0] == 3 ? 0 : layout_.size() - 1];
    out.mask()[part.output + (part.count == 3 ? 2 : 1 - answer(rules_, agent, cue))] = 0;
  }

 private:
  static EnvSpec spec_for(const Rules& rules) {
    EnvSpec spec{.agents = {}, .masked = rules.masked, .turn_based = rules.takes_turns};
    for (int agent = 0; agent < rules.agents; ++agent) {
      spec.agents.push_back(
          {.name = fmt::format("agent_{}", agent),
           .observation = Space::box(-2, 2, rules.stacks ? Shape{2, 2} : Shape{2}),
           .action = rules.action});
    }
    return spec;
  }

  int round() const { return rules_.takes_turns ? moves_ / rules_.agents : moves_; }

  double score(int agent, Action action) const {
    const int right = answer(rules_, agent, cues_[agent]);
    double hits = 0;
    for (Index i = 0; const ActionLayout::Part& part : layout_.parts()) {
      const double given = action[i++];
      hits += (part.is_choice() ? given == part.low + right : (given > 0) == (right == 1)) ? 1 : 0;
    }
    return hits / static_cast<double>(layout_.size());
  }

  Rules rules_;
  ActionLayout layout_{rules_.action};
  std::array<float, 3> cues_{};
  int moves_ = 0;
};

/// For choices. It remembers the cue.
struct SignalsExpert final : Policy {
  explicit SignalsExpert(Signals::Rules of) : rules(std::move(of)) {}

  void act(const Decisions& decisions, Actions& actions) override {
    for (const int row : decisions.rows) {
      float& cue = decisions.memory->at(row, 1)[0];
      if (decisions.batch.is_first(row)) cue = decisions.batch.observation(row).values()[0];
      const int right = Signals::answer(rules, decisions.batch.layout()[row].agent, cue);
      for (Index i = 0; const ActionLayout::Part& part : actions.layout(row).parts())
        actions.set_number(row, i++, part.low + right);
    }
  }

  Signals::Rules rules;
};

}  // namespace canter::test
