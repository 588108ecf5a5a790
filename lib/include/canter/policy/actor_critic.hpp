#pragma once

#include <memory>
#include <vector>

#include "canter/policy/actor_critic_options.hpp"
#include "canter/policy/actor_critic_pass.hpp"
#include "canter/policy/neural_policy.hpp"
#include "canter/policy/reward_scale.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// An actor and a critic for each group of agents.
class ActorCritic final : public NeuralPolicy {
 public:
  using Options = ActorCriticOptions;
  static constexpr std::string_view type = "actor_critic";

  ActorCritic(const EnvSpec& spec, const Options& options, Rng& rng,
              NetworkFactory factory = native_factory());
  ActorCritic(const ActorCritic& other);

  ActorCritic* as_actor_critic() override { return this; }

  /// With their defaults.
  const Options& options() const { return options_; }

  void act(const Decisions& decisions, Actions& actions) override {
    act(decisions, actions, nullptr);
  }

  /// `unclipped` also gets each action in a Box as it was sampled, in the environment's units.
  void act(const Decisions& decisions, Actions& actions, Actions* unclipped);
  void behave(const Decisions& decisions, float epsilon, Behavior& behavior) override;

  float value(const Batch& batch, int row, RowMemory* memory = nullptr) override;
  void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                     MatrixView out) override;

  /// Fills the samples from `first` to their end with a trajectory's steps, and with what this
  /// policy makes of them: memory, log-probabilities and, unless the critic is central, values.
  void evaluate_actions(const Trajectory& trajectory, Samples& samples, int first,
                        const std::function<void()>& heartbeat = {});

  /// Of a trajectory's actions, in the environment's units.
  std::vector<float> log_probs(const Trajectory& trajectory);

  OutputUnit output_unit(int agent, Index output) const override {
    return action_unit(agent, output);
  }

  std::unique_ptr<Policy> clone() const override;
  Json describe() const override;

  void persist(const Archive& archive) override;

 private:
  /// Calls `visit(row, its sample, that sample's log-probability)` after it sets each action.
  template <class Visit>
  void decide(const Decisions& decisions, Actions& actions, const Visit& visit);
  GroupNetworks make_networks(int agent, Rng& rng) const override;
  void make_passes() override;
  MatrixView infer_outputs(int group, Samples& samples) override;

  Options options_;
  std::vector<ActorCriticPass> passes_;
};

}  // namespace canter
