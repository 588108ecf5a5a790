#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "canter/core/random.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"

namespace canter {

/// An environment with any number of agents, who may move at once, take turns, leave or arrive.
/// It restarts when every agent that it has asked to act has ended.
class MultiAgentEnv {
 public:
  explicit MultiAgentEnv(EnvSpec spec) : spec_(std::move(spec)) { spec_.check(); }
  virtual ~MultiAgentEnv() = default;

  const EnvSpec& spec() const { return spec_; }

  virtual void reset() = 0;
  /// `actions` holds those of the agents that had to act. `outcomes`, one for each agent, start at
  /// zero; an agent can earn a reward or end whether or not it moved, but not once it has ended.
  virtual void step(JointAction actions, std::span<Outcome> outcomes) = 0;
  /// Override it for turns and late arrivals. An agent that has ended is not asked.
  virtual bool must_act(int /*agent*/) const { return true; }
  /// Writes the whole observation, and the mask if there is one, straight into the batch. It is
  /// called for the agents that must act or have just ended.
  virtual void observe(int agent, ObservationWriter out) const = 0;
  /// Called if the spec has a global state.
  virtual void observe_state(ObservationWriter /*out*/) const {
    fail("the environment declares a global state, but does not override observe_state");
  }

  /// A uint8 picture of shape [height, width, 3], or an empty tensor if there is none.
  virtual Tensor render() const { return {}; }
  /// Saves or restores all state but `rng()`, and returns true. Without it, a resumed run starts
  /// new episodes.
  virtual bool persist(const Archive& /*archive*/) { return false; }

  /// Says that its owner has a time limit in place of the spec's, for a wrapper that applies one.
  virtual void lift_time_limit() {}

  virtual void seed(std::uint64_t seed) { rng_ = Rng(seed); }
  /// The source of all the environment's randomness.
  Rng& rng() { return rng_; }
  /// Numbers to log. Each keeps its value until the episode ends.
  NamedNumbers& info() { return info_; }

 private:
  EnvSpec spec_;
  Rng rng_;
  NamedNumbers info_;
};

/// An environment with one agent.
class Env : public MultiAgentEnv {
 public:
  struct Spec {
    Space observation;
    Space action;
    bool masked = false;
    int max_steps = 0;  ///< episodes are truncated at this length; 0 for no limit
    std::vector<Symmetry> symmetries{};

    operator EnvSpec() const {
      return {.agents = {{.name = "agent", .observation = observation, .action = action}},
              .masked = masked,
              .max_steps = max_steps,
              .symmetries = symmetries};
    }
  };

  explicit Env(const Spec& spec) : MultiAgentEnv(spec) {}

  virtual Outcome step(Action action) = 0;
  virtual void observe(ObservationWriter out) const = 0;

 private:
  void step(JointAction actions, std::span<Outcome> outcomes) final {
    outcomes[0] = step(actions[0]);
  }
  void observe(int /*agent*/, ObservationWriter out) const final { observe(out); }
};

}  // namespace canter
