#pragma once

#include <memory>
#include <vector>

#include "canter/policy/actor_pass.hpp"
#include "canter/policy/critic_passes.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

// clang-format off
#define CANTER_Q_ACTOR_CRITIC_OPTIONS(option)                                                      \
  CANTER_NETWORK_FIELDS(option)                                                                    \
  option(int, n_critics, 2, between(1, 100), "The critics, each with a network of its own.")       \
  option(std::optional<int>, n_quantiles, std::nullopt, between(2, 1000),                          \
         "Each critic gives this many quantiles of the return, in place of its mean.")             \
  option(Widths, critic_hidden, std::nullopt, between(1, NetworkSpec::max_width),                  \
         "The critics' widths. By default `hidden`, if that is given, or else [128, 128].")        \
  option(bool, critic_layer_norm, true, any_value,                                                 \
         "Normalises the critics' hidden layers, even without `layer_norm`.")                      \
  option(bool, central_critic, false, any_value,                                                   \
         "The critics also read the other agents' actions, and the global state or, if there is "  \
         "none, every agent's observation.")                                                       \
  option(bool, normalize_rewards, true, any_value, "Divides rewards by a typical one.")
// clang-format on

struct QActorCriticOptions {
  CANTER_LAZY_OPTIONS(CANTER_Q_ACTOR_CRITIC_OPTIONS)
};

QActorCriticOptions with_defaults(QActorCriticOptions options, const EnvSpec& spec);

/// For each group of agents, an "actor" whose ranges a tanh keeps within their bounds, and
/// "critic1", "critic2" and so on, which give the values of actions.
///
/// After what the actor reads, a central critic's inputs are the "context" and, among agents that
/// move at once, the "other_actions". Every critic's last is the "action", if that has ranges.
class QActorCritic : public NeuralPolicy {
 public:
  using Options = QActorCriticOptions;

  /// With their defaults.
  const Options& options() const { return options_; }
  bool normalizes_rewards() const final { return options_.normalize_rewards; }
  bool squashes_ranges() const final { return true; }
  OutputUnit output_unit(int agent, Index output) const final { return action_unit(agent, output); }

  void act(const Decisions& decisions, Actions& actions) final {
    explore(decisions, noise_, actions, {});
  }
  /// `noise` is a deviation that is added to the ranges, unless the decisions are deterministic.
  void explore(const Decisions& decisions, float noise, Actions& actions,
               const StandIn& features) final;
  void set_epsilon(float noise) final { noise_ = noise; }

  /// The lowest critic's or, with quantiles, their mean, for the likeliest ranges.
  float value(const Batch& batch, int row, RowMemory* memory = nullptr) final;
  void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                     MatrixView out) final;

  void persist(const Archive& archive) final;

 protected:
  QActorCritic(const EnvSpec& spec, const Options& options, Rng& rng, NetworkFactory factory,
               bool is_soft);
  QActorCritic(const QActorCritic& other);

  float log_temperature(int group);

 private:
  GroupNetworks make_networks(int agent, Rng& rng) const final;
  void make_passes() final;
  MatrixView infer_outputs(int group, Samples& samples) final;

  Options options_;
  bool is_soft_;
  float noise_ = 0;
  std::vector<ActorPass> actors_;
  std::vector<CriticPasses> critics_;
  std::vector<std::unique_ptr<Tape>> temperatures_;
};

/// SAC's: a squashed Gaussian for ranges, and a softmax for each choice. It also has a bare bias,
/// the "temperature", which is the log of the factor that alpha has moved by.
class SoftPolicy final : public QActorCritic {
 public:
  static constexpr std::string_view type = "soft";

  SoftPolicy(const EnvSpec& spec, const Options& options, Rng& rng,
             NetworkFactory factory = native_factory())
      : QActorCritic(spec, options, rng, std::move(factory), /*is_soft=*/true) {}

  float temperature_factor(int group) { return std::exp(log_temperature(group)); }

  std::unique_ptr<Policy> clone() const override;
  Json describe() const override;
};

/// TD3's, for ranges alone.
class DeterministicPolicy final : public QActorCritic {
 public:
  static constexpr std::string_view type = "deterministic";

  DeterministicPolicy(const EnvSpec& spec, const Options& options, Rng& rng,
                      NetworkFactory factory = native_factory())
      : QActorCritic(spec, options, rng, std::move(factory), /*is_soft=*/false) {}

  std::unique_ptr<Policy> clone() const override;
  Json describe() const override;
};

}  // namespace canter
