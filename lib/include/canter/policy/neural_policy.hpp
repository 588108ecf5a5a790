#pragma once

#include <memory>
#include <span>
#include <vector>

#include "canter/env/action_scale.hpp"
#include "canter/env/policy.hpp"
#include "canter/nn/dense.hpp"  // and so both names of the native factory
#include "canter/policy/behavior.hpp"
#include "canter/policy/features.hpp"
#include "canter/policy/group_networks.hpp"
#include "canter/policy/network_options.hpp"
#include "canter/policy/reward_scale.hpp"

namespace canter {

/// What the built-in policies have in common: networks for each group of agents, and the
/// normalisers that they were trained on.
class NeuralPolicy : public Policy {
 public:
  NeuralPolicy& operator=(const NeuralPolicy&) = delete;

  using Policy::as_neural;
  const NeuralPolicy* as_neural() const final { return this; }

  const EnvSpec& spec() const { return spec_; }
  Features& features() { return *features_; }
  const Features& features() const { return *features_; }

  /// Each agent's group.
  std::span<const int> groups() const { return groups_; }
  int n_groups() const { return static_cast<int>(networks_.size()); }
  int first_agent_of(int group) const;
  const GroupNetworks& networks(int group) const { return networks_[group]; }

  /// The units that its networks work in.
  const ActionScale& action_scale(int agent) const {
    return action_scales_[features_->block(agent)];
  }
  const RewardScale& reward_scale() const { return reward_scale_; }
  void set_reward_scale(const RewardScale& scale) { reward_scale_ = scale; }
  /// False if its values are in the environment's own units.
  virtual bool normalizes_rewards() const { return true; }

  /// An output o is shift + scale * o in the environment's units.
  struct OutputUnit {
    double shift = 0;
    double scale = 1;
  };
  virtual OutputUnit output_unit(int agent, Index output) const = 0;
  /// Whether the outputs for ranges go through a tanh first.
  virtual bool squashes_ranges() const { return false; }

  /// Acts as it does in training. What `epsilon` means is for a policy that explores by one to say.
  virtual void explore(const Decisions& decisions, float /*epsilon*/, Actions& actions,
                       const StandIn& /*features*/) {
    act(decisions, actions);
  }
  /// The same, for a learner that will train on it later.
  virtual void behave(const Decisions& decisions, float epsilon, Behavior& behavior) {
    explore(decisions, epsilon, behavior.actions, {});
  }
  /// For `act`, when that is not deterministic. Its learner sets this to the lowest of its
  /// schedule.
  virtual void set_epsilon(float /*epsilon*/) {}

  /// The discounted return that it expects for a row that must act, in the environment's units. It
  /// reads the memory that `act` would, and leaves it as it is.
  virtual float value(const Batch& batch, int row, RowMemory* memory = nullptr) = 0;

  /// Likewise, what it would choose by: the logits, a Box's means or the Q-values, before any mask.
  std::vector<float> outputs(const Batch& batch, int row, RowMemory* memory = nullptr);

  /// How likely `act` is to sample each Discrete action, for rows of one agent that must act.
  virtual void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                             MatrixView out) = 0;

  /// All but the weights that another program needs to play one agent: the `fields` and `id` of
  /// Features::recipe, its `group`, the spec and the `layers` of its acting `network`, the `shift`
  /// and `scale` that bring each of that network's `outputs` to the environment's units once the
  /// last so many are `squashed`, the sizes of the action's `branches`, and for each array of the
  /// `action` its `space` and first `output`.
  Json recipe(int agent) const;

  /// Throws unless the policy was made for environments like this batch's.
  void check_batch(const Batch& batch);

  /// Gives each new group a copy of the networks that most of its agents used or, with a generator,
  /// untrained ones. It ends every pass and optimiser that was made from the old networks.
  void regroup(std::span<const int> labels, Rng* untrained = nullptr);

  /// What selective sharing last grouped the agents by, a row each. Until then it has no rows.
  const Tensor& embeddings() const { return embeddings_; }
  void set_embeddings(Tensor embeddings) { embeddings_ = std::move(embeddings); }

  void set_threads(int threads);

  /// Copies, named as in "actor.hidden.0.weight", after "<group>." if there are several groups.
  NamedTensors parameters() const;
  /// Takes back exactly those names, shapes and types. For a learner's, see run/parameters.hpp.
  void set_parameters(const NamedTensors& all);

  /// Takes the weights and the normalisers of the policy that it is a clone of, in place. It takes
  /// nothing, and returns false, if that has been regrouped since.
  [[nodiscard]] bool catch_up_with(const NeuralPolicy& original);

  /// Moves its weights this share of the way to that policy's, which must have the same groups.
  void blend(const NeuralPolicy& original, float share);
  /// From now on, both have the same normalisers.
  void share_features_of(NeuralPolicy& original) { features_ = original.features_; }

  void persist(const Archive& archive) override;

 protected:
  /// `options` have their defaults. The derived class then calls `build`.
  NeuralPolicy(const EnvSpec& spec, const NetworkOptions& options, NetworkFactory factory,
               bool with_context, bool normalize_actions);
  /// The derived class then calls `make_passes`.
  NeuralPolicy(const NeuralPolicy& other);

  void build(Rng& rng);
  virtual GroupNetworks make_networks(int agent, Rng& rng) const = 0;
  /// Called whenever the networks have been replaced.
  virtual void make_passes() = 0;
  virtual MatrixView infer_outputs(int group, Samples& samples) = 0;
  const Samples::Form& form(int agent) const { return features_->form(agent); }
  /// What the options say of a network that reads this agent's observation. It has no heads yet.
  NetworkSpec torso(std::string role, int agent) const;
  std::unique_ptr<Network> make_network(const NetworkSpec& spec, Rng& rng) const;
  Json description(std::string_view type, const Json& options) const;

  /// For an actor, whose outputs are the logits and then the ranges.
  OutputUnit action_unit(int agent, Index output) const {
    const ActionScale& scale = action_scale(agent);
    const Index range = output - scale.layout().n_logits();
    if (range < 0) return {};
    return {.shift = scale.centres()[range], .scale = scale.radii()[range]};
  }

  RowMemory& memory_or_own(RowMemory* given) { return given != nullptr ? *given : memory_; }

  /// Encodes each group's share of `rows`, and calls `visit(group, samples, its rows)`.
  template <class Visit>
  void for_each_group(const Batch& batch, std::span<const int> rows, RowMemory& memory, Visit visit,
                      const StandIn& features = {}) {
    check_batch(batch);
    for (Workspace& work : workspaces_) work.rows.clear();
    for (const int row : rows) workspaces_[groups_[batch.layout()[row].agent]].rows.push_back(row);
    for (int group = 0; group < n_groups(); ++group) {
      auto& [raw, encoded, its_rows] = workspaces_[group];
      Samples& samples = features ? encoded : raw;
      if (its_rows.empty()) continue;
      samples.resize(std::ssize(its_rows));
      for (int slot = 0; const int row : its_rows) {
        if (const Index size = samples.memory.width(); size > 0) {
          std::copy_n(memory.recall(batch, row, size).data(), size,
                      samples.memory.row<float>(slot).data());
        }
        if (features) {
          std::copy_n(features(row, Moment::current).values().data(), samples.encoded.width(),
                      samples.encoded.row<float>(slot).data());
        }
        features_->encode(batch, row, Moment::current, samples, slot++);
      }
      visit(group, samples, std::span<const int>(its_rows));
    }
  }

 private:
  struct Workspace {
    Samples raw;
    Samples encoded;
    std::vector<int> rows{};
  };

  void make_workspaces();

  EnvSpec spec_;
  std::uint32_t fingerprint_;  // of the last spec that was found to fit
  NetworkOptions network_options_;
  NetworkFactory factory_;
  std::shared_ptr<Features> features_;
  std::vector<ActionScale> action_scales_;  // by block
  RewardScale reward_scale_;
  std::vector<int> groups_;
  std::vector<GroupNetworks> networks_;
  std::vector<Workspace> workspaces_;
  Tensor embeddings_;
  RowMemory memory_;
};

}  // namespace canter
