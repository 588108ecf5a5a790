#pragma once

#include <memory>

#include "canter/env/env.hpp"

namespace canter {

/// An environment around another. It passes everything through; override what is to change.
class Wrapper : public MultiAgentEnv {
 public:
  using Inner = std::shared_ptr<MultiAgentEnv>;

  void reset() override {
    inner_->info().clear();
    inner_->reset();
    info() = inner_->info();
  }
  void step(JointAction actions, std::span<Outcome> outcomes) override {
    inner_->step(actions, outcomes);
    info() = inner_->info();
  }
  bool must_act(int agent) const override { return inner_->must_act(agent); }
  void observe(int agent, ObservationWriter out) const override { inner_->observe(agent, out); }
  void observe_state(ObservationWriter out) const override { inner_->observe_state(out); }
  Tensor render() const override { return inner_->render(); }
  void lift_time_limit() override { inner_->lift_time_limit(); }

  bool persist(const Archive& archive) override {
    if (!inner_->persist(archive["inner"])) return false;
    archive("rng", inner_->rng());
    archive("info", inner_->info());
    return true;
  }

  /// The inner environment plays the episodes that it would unwrapped.
  void seed(std::uint64_t seed) override {
    MultiAgentEnv::seed(Rng(seed, 1)());
    inner_->seed(seed);
  }

 protected:
  Wrapper(Inner inner, EnvSpec spec) : MultiAgentEnv(std::move(spec)), inner_(std::move(inner)) {}

  MultiAgentEnv& inner() const { return *inner_; }

  /// A row for each agent to observe the inner environment into.
  std::vector<Observations> inner_rows() const {
    std::vector<Observations> rows;
    const EnvSpec& spec = inner_->spec();
    rows.reserve(spec.agents.size());
    for (const AgentSpec& agent : spec.agents) {
      rows.emplace_back(agent.observation, 1, spec.masked ? agent.action.choices() : 0);
    }
    return rows;
  }

  Observation observe_inner(int agent, Observations& row) const {
    const ObservationWriter out(row, 0);
    std::ranges::fill(out.mask(), 1);
    inner_->observe(agent, out);
    return {row, 0};
  }

 private:
  Inner inner_;
};

}  // namespace canter
