#pragma once

#include <memory>

#include "canter/env/env.hpp"

namespace canter {

/// An environment around another. It passes everything through; override what is to change.
class Wrapper : public MultiAgentEnv {
 public:
  using Inner = std::shared_ptr<MultiAgentEnv>;

  void reset() override;
  void step(JointAction actions, std::span<Outcome> outcomes) override;
  bool must_act(int agent) const override { return inner_->must_act(agent); }
  void observe(int agent, ObservationWriter out) const override { inner_->observe(agent, out); }
  void observe_state(ObservationWriter out) const override { inner_->observe_state(out); }
  Tensor render() const override { return inner_->render(); }
  void lift_time_limit() override { inner_->lift_time_limit(); }

  bool persist(const Archive& archive) override;

  /// The inner environment plays the episodes that it would unwrapped.
  void seed(std::uint64_t seed) override;

 protected:
  Wrapper(Inner inner, EnvSpec spec) : MultiAgentEnv(std::move(spec)), inner_(std::move(inner)) {}

  MultiAgentEnv& inner() const { return *inner_; }

  /// A row for each agent to observe the inner environment into.
  std::vector<Observations> inner_rows() const;

  Observation observe_inner(int agent, Observations& row) const;

 private:
  Inner inner_;
};

}  // namespace canter
