#pragma once

#include <memory>
#include <vector>

#include "canter/policy/neural_policy.hpp"
#include "canter/policy/q_pass.hpp"

namespace canter {

// clang-format off
#define CANTER_Q_OPTIONS(option)                                                                   \
  CANTER_NETWORK_OPTIONS(option)                                                                   \
  option(bool, dueling, false, any_value, "Learns a state's value and its actions' advantages.")

#define CANTER_Q_UNITS(option)                                                                     \
  CANTER_MORE_NETWORK_OPTIONS(option)                                                              \
  option(bool, normalize_rewards, true, any_value,                                                 \
         "Divides rewards by a running estimate of the size of a return.")
#define CANTER_Q_FIELDS(option) CANTER_Q_OPTIONS(option) CANTER_Q_UNITS(option)
// clang-format on

struct QOptions {
  CANTER_LAZY_OPTIONS(CANTER_Q_FIELDS)
};

QOptions with_defaults(QOptions options, const EnvSpec& spec);

/// A Q-network for each group of agents. It takes the best legal action or, with probability
/// epsilon if it is not deterministic, any legal one.
class QPolicy final : public NeuralPolicy {
 public:
  using Options = QOptions;
  static constexpr std::string_view type = "q";

  QPolicy(const EnvSpec& spec, const Options& options, Rng& rng,
          NetworkFactory factory = native_factory());
  QPolicy(const QPolicy& other);

  /// With their defaults.
  const Options& options() const { return options_; }
  /// As the option says, or else as it was in the file that the weights came from.
  bool normalizes_rewards() const override { return normalizes_rewards_; }

  void set_epsilon(float epsilon) override { epsilon_ = epsilon; }

  void act(const Decisions& decisions, Actions& actions) override {
    explore(decisions, decisions.deterministic ? 0 : epsilon_, actions, {});
  }
  void explore(const Decisions& decisions, float epsilon, Actions& actions,
               const StandIn& features) override;

  /// The best legal action's, on average over the branches.
  float value(const Batch& batch, int row, RowMemory* memory = nullptr) override;
  /// Epsilon-greedy.
  void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                     MatrixView out) override;

  OutputUnit output_unit(int /*agent*/, Index /*output*/) const override {
    return {.shift = reward_scale().baseline_value, .scale = reward_scale().unit()};
  }

  std::unique_ptr<Policy> clone() const override;
  Json describe() const override;

  void persist(const Archive& archive) override;

 private:
  GroupNetworks make_networks(int agent, Rng& rng) const override;
  void make_passes() override;
  MatrixView infer_outputs(int group, Samples& samples) override {
    return passes_[group].infer(samples, samples.all());
  }
  /// Calls `visit(row, its pass, its Q-values, the samples, its place in them)`.
  template <class Visit>
  void for_each_row(const Batch& batch, std::span<const int> rows, RowMemory& memory, Visit visit,
                    const StandIn& features = {});

  Options options_;
  std::vector<QPass> passes_;
  bool normalizes_rewards_;
  float epsilon_ = 0;
  std::vector<int> greedy_;
  std::vector<int> exploring_;
};

}  // namespace canter
