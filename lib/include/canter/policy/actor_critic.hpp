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

  void act(const Decisions& decisions, Actions& actions) override {
    act(decisions, actions, nullptr);
  }

  /// `unclipped` also gets each action in a Box as it was sampled, in the environment's units.
  void act(const Decisions& decisions, Actions& actions, Actions* unclipped) {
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
        const auto sampled = samples.actions.row<float>(slot++);
        const ActionScale& scale = action_scale(batch.layout()[row].agent);
        scale.set_action(sampled, actions, row);
        if (unclipped == nullptr) continue;
        scale.set_action(sampled, *unclipped, row);
        for (Index i = 0; i < std::ssize(scale.radii()); ++i)
          unclipped->set_number(row, i, scale.number(i, sampled[i]));
      }
    });
  }

  float value(const Batch& batch, int row, RowMemory* memory = nullptr) override;
  void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                     MatrixView out) override;

  /// Fills the samples from `first` to their end with a trajectory's steps, and with what this
  /// policy makes of them: memory, log-probabilities and, unless the critic is central, values.
  void review(const Trajectory& trajectory, Samples& samples, int first,
              const std::function<void()>& heartbeat = {});

  /// Of a trajectory's actions, in the environment's units.
  std::vector<float> log_probs(const Trajectory& trajectory);

  std::unique_ptr<Policy> clone() const override { return std::make_unique<ActorCritic>(*this); }
  Json describe() const override { return description(type, to_json(options_)); }

  void persist(const Archive& archive) override {
    NeuralPolicy::persist(archive);
    RewardScale scale = reward_scale();
    archive("reward_scale", scale);
    set_reward_scale(scale);
  }

 private:
  GroupNetworks make_networks(int agent, Rng& rng) const override;
  void make_passes() override;
  MatrixView infer_outputs(int group, Samples& samples) override {
    return passes_[group].outputs(samples);
  }
  OutputUnit output_unit(int agent, Index output) const override {
    const ActionScale& box = action_scale(agent);
    if (box.radii().empty()) return {};
    return {.shift = box.centres()[output], .scale = box.radii()[output]};
  }

  Options options_;
  std::vector<ActorCriticPass> passes_;
};

}  // namespace canter
