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
              NetworkFactory factory = dense_factory());
  ActorCritic(const ActorCritic& other);

  /// With their defaults.
  const Options& options() const { return options_; }

  /// The critic's output times this scale's unit is a value in the environment's units.
  const RewardScale& reward_scale() const { return reward_scale_; }
  void set_reward_scale(const RewardScale& scale) { reward_scale_ = scale; }

  void act(const Decisions& decisions, Actions& actions) override {
    const Batch& batch = decisions.batch;
    RowMemory& memory = memory_or_own(decisions.memory);
    for (const int row : decisions.rows) batch.check(row);
    for_each_group(batch, decisions.rows, memory, [&](int group, Samples& samples, auto rows) {
      const Slice all{.first = 0, .rows = samples.size()};
      const Index carried = samples.memory.width();
      const bool with_critic = carried > 0 && !options_.central_critic;  // so that `value` is right
      ActorCriticPass& pass = passes_[group];
      pass.decide(samples, all, decisions.deterministic ? nullptr : &decisions.rng);
      if (with_critic) pass.appraise_decided(samples, all);
      for (int slot = 0; const int row : rows) {
        if (carried > 0) pass.remember(slot, memory.at(row, carried), with_critic);
        set_action(networks(group).action, samples.actions.row<float>(slot++), actions, row);
      }
    });
  }

  float value(const Batch& batch, int row, RowMemory* memory = nullptr) override;

  /// Fills the samples from `first` to their end with a trajectory's steps, and with what this
  /// policy
  /// makes of them: memory, log-probabilities and, unless the critic is central, values.
  void review(const Trajectory& trajectory, Samples& samples, int first);

  /// Of a trajectory's actions.
  std::vector<float> log_probs(const Trajectory& trajectory);

  std::unique_ptr<Policy> clone() const override { return std::make_unique<ActorCritic>(*this); }
  Json describe() const override { return description(type, to_json(options_)); }

  void persist(const Archive& archive) override {
    NeuralPolicy::persist(archive);
    archive("reward_scale", reward_scale_);
  }

 private:
  GroupNetworks make_networks(int agent, Rng& rng) const override;
  void make_passes() override;
  MatrixView infer_outputs(int group, Samples& samples) override {
    return passes_[group].outputs(samples);
  }

  Options options_;
  std::vector<ActorCriticPass> passes_;
  RewardScale reward_scale_;
};

}  // namespace canter
