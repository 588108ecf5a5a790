#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "canter/env/policy.hpp"
#include "canter/nn/dense.hpp"
#include "canter/policy/actor_critic_networks.hpp"
#include "canter/policy/actor_critic_options.hpp"
#include "canter/policy/features.hpp"
#include "canter/policy/reward_scale.hpp"

namespace canter {

/// An actor and a critic for each group of agents, with the normalisers that they were trained on.
class ActorCritic final : public Policy {
 public:
  ActorCritic(const EnvSpec& spec, const ActorCriticOptions& options, Rng& rng,
              NetworkFactory factory = dense_factory());

  ActorCritic(const ActorCritic& other);
  ActorCritic& operator=(const ActorCritic&) = delete;

  /// A policy shaped like the one that gave this description, ready for its `persist`.
  static std::unique_ptr<ActorCritic> from_description(const Json& description,
                                                       const NetworkFactory& factory);

  const EnvSpec& spec() const { return spec_; }
  Features& features() { return features_; }
  /// Each agent's group.
  std::span<const int> groups() const { return groups_; }
  int n_groups() const { return static_cast<int>(networks_.size()); }
  const ActorCriticNetworks& networks(int group) const { return networks_[group]; }

  /// The critic's output times this scale's unit is a value in the environment's units.
  const RewardScale& reward_scale() const { return reward_scale_; }
  void set_reward_scale(const RewardScale& scale) { reward_scale_ = scale; }

  void act(const Decisions& decisions, Actions& actions) override {
    const Batch& batch = decisions.batch;
    for (const int row : decisions.rows) batch.check(row);
    for_each_group(batch, decisions.rows, [&](int group, Workspace& work) {
      work.pass.decide(work.samples, {.first = 0, .rows = work.samples.size()},
                       decisions.deterministic ? nullptr : &decisions.rng);
      for (int slot = 0; const int row : work.rows) {
        set_action(networks_[group].action, work.samples.actions.row<float>(slot++), actions, row);
      }
    });
  }

  /// The discounted return that the critic expects for a row that must act.
  float value(const Batch& batch, int row) {
    check_batch(batch);
    if (options_.central_critic && spec_.state.has_value() != batch.spec().state.has_value()) {
      fail("the central critic was trained {} a global state", spec_.state ? "with" : "without");
    }
    features_.check(batch, {&row, 1});
    float value = 0;
    for_each_group(batch, {&row, 1}, [&](int /*group*/, Workspace& work) {
      features_.encode_context(batch, row, Moment::current, work.samples, 0);
      work.pass.appraise(work.samples, {.first = 0, .rows = 1});
      value = work.samples.values.vector()[0] * reward_scale_.unit();
    });
    return value;
  }

  /// Throws unless the policy was made for environments like this batch's.
  void check_batch(const Batch& batch) {
    if (batch.fingerprint() == fingerprint_) return;
    spec_.check_fits(batch.spec());
    fingerprint_ = batch.fingerprint();
  }

  /// Gives each new group a copy of the networks that most of its agents used or, with a generator,
  /// untrained ones. It ends every pass and optimiser that was made from the old networks.
  void regroup(std::span<const int> labels, Rng* untrained = nullptr);
  /// What selective sharing last grouped the agents by, a row each. Until then it has no rows.
  const Tensor& embeddings() const { return embeddings_; }
  void set_embeddings(Tensor embeddings) { embeddings_ = std::move(embeddings); }
  void set_threads(int threads);

  /// Copies, named as in "actor.hidden.0.weight", after "<group>." if there are several groups.
  NamedTensors parameters() const;

  std::unique_ptr<Policy> clone() const override { return std::make_unique<ActorCritic>(*this); }
  Json describe() const override;
  void persist(const Archive& archive) override;

 private:
  struct Workspace {
    Samples samples;
    ActorCriticPass pass;
    std::vector<int> rows{};
  };

  /// Encodes each group's share of `rows` into its workspace, and visits it.
  template <class Visit>
  void for_each_group(const Batch& batch, std::span<const int> rows, Visit visit) {
    check_batch(batch);
    for (Workspace& work : workspaces_) work.rows.clear();
    for (const int row : rows) workspaces_[groups_[batch.layout()[row].agent]].rows.push_back(row);
    for (int group = 0; group < n_groups(); ++group) {
      Workspace& work = workspaces_[group];
      if (work.rows.empty()) continue;
      work.samples.resize(std::ssize(work.rows));
      for (int slot = 0; const int row : work.rows) {
        features_.encode(batch, row, Moment::current, work.samples, slot++);
      }
      visit(group, work);
    }
  }

  ActorCriticNetworks make_networks(int agent, Rng& rng) const;
  void make_workspaces();

  EnvSpec spec_;
  std::uint32_t fingerprint_;  // of the last spec that was found to fit
  ActorCriticOptions options_;
  NetworkFactory factory_;
  Features features_;
  std::vector<int> groups_;
  std::vector<ActorCriticNetworks> networks_;
  std::vector<Workspace> workspaces_;
  Tensor embeddings_;
  RewardScale reward_scale_;
};

}  // namespace canter
