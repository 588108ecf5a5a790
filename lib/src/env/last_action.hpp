#pragma once

#include "env/observation_wrappers.hpp"

namespace canter::wrappers {

/// Shows each agent what it last did, for tasks where that matters and cannot be seen, such as a
/// button that must come up before it works again.
class LastAction final : public Wrapper {
 public:
  explicit LastAction(const Inner& inner)
      : Wrapper(inner, with_last_action(inner->spec())), rows_(inner_rows()) {
    for (int agent = 0; agent < spec().n_agents(); ++agent)
      last_.emplace_back(layout_.actions(agent).n_outputs());
  }

  void reset() override {
    Wrapper::reset();
    for (std::vector<float>& last : last_) std::ranges::fill(last, 0.0F);
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      if (must_act(agent)) remember(layout_.actions(agent), actions[agent], last_[agent]);
    }
    Wrapper::step(actions, outcomes);
  }

  void observe(int agent, ObservationWriter out) const override {
    const Observation seen = observe_inner(agent, rows_[agent]);
    std::ranges::copy(seen.mask(), out.mask().begin());
    out.array(0).set(last_[agent]);
    for (std::size_t i = 1; const Tensor& array : seen.table().arrays)
      std::ranges::copy(array.row_bytes(0), out.table().arrays[i++].row_bytes(out.row()).begin());
  }

  bool persist(const Archive& archive) override {
    if (!Wrapper::persist(archive)) return false;
    for (std::size_t i = 0; i < last_.size(); ++i) archive(std::to_string(i), last_[i]);
    return true;
  }

 private:
  static EnvSpec with_last_action(EnvSpec spec) {
    check_no_symmetries(spec);
    for (AgentSpec& agent : spec.agents) {
      const ActionLayout layout(agent.action);
      std::vector<float> low(layout.n_outputs(), 0);
      std::vector<float> high(layout.n_outputs(), 1);
      for (const ActionLayout::Part& part : layout.parts()) {
        if (part.is_choice()) continue;
        low[part.output] = std::min(0.0F, static_cast<float>(part.low));
        high[part.output] = std::max(0.0F, static_cast<float>(part.high));
      }
      agent.observation =
          Space::dict({{"last_action", Space::box(low, high)}, {"observation", agent.observation}});
    }
    return spec;
  }

  static void remember(const ActionLayout& layout, Action action, std::span<float> last) {
    for (Index i = 0; const ActionLayout::Part& part : layout.parts()) {
      const double number = action[i++];
      if (!part.is_choice()) last[part.output] = static_cast<float>(number);
      for (int option = 0; option < part.count; ++option)
        last[part.output + option] = number == part.low + option ? 1 : 0;
    }
  }

  Layout layout_{spec()};
  mutable std::vector<Observations> rows_;
  std::vector<std::vector<float>> last_;
};

}  // namespace canter::wrappers
