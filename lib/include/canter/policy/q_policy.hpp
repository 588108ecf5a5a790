#pragma once

#include <memory>
#include <vector>

#include "canter/math/q_losses.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

// clang-format off
#define CANTER_Q_OPTIONS(option)                                                                   \
  CANTER_NETWORK_OPTIONS(option)                                                                   \
  option(bool, dueling, false, any_value, "Learns a state's value and its actions' advantages.")

#define CANTER_Q_UNITS(option)                                                                     \
  CANTER_OBSERVATION_UNITS(option)                                                                 \
  option(bool, normalize_rewards, true, any_value,                                                 \
         "Divides rewards by a running estimate of the size of a return.")
#define CANTER_Q_FIELDS(option) CANTER_Q_OPTIONS(option) CANTER_Q_UNITS(option)
// clang-format on

struct QOptions {
  CANTER_OPTIONS(CANTER_Q_FIELDS)
};

QOptions with_defaults(QOptions options, const EnvSpec& spec);

/// One thread's passes through a Q-network. With a second head it is a dueling one (Wang et al.
/// 2016, eq. 9):  Q(s, a) = V(s) + A(s, a) - mean over a' of A(s, a').
class QPass {
 public:
  QPass(const GroupNetworks& group, int thread)
      : pass_(*group.networks[0], thread),
        is_dueling_(group.networks[0]->spec().heads.size() > 1) {}

  /// The values stay valid until the next pass.
  MatrixView infer(const Samples& samples) {
    pass_.infer(samples, {.first = 0, .rows = samples.size()});
    return values();
  }

  MatrixView forward(const Samples& samples) {
    pass_.forward(samples);
    return values();
  }

  /// Of the values. Fill it before `backward`.
  MatrixView gradient() { return pass_.tape().gradient(0); }

  void backward() {
    if (is_dueling_) {
      MatrixView advantages = gradient();
      MatrixView state = pass_.tape().gradient(1);
      state = advantages.rowwise().sum();
      advantages.colwise() -= state.col(0) / static_cast<float>(advantages.cols());
    }
    pass_.backward();
  }

 private:
  MatrixView values() {
    MatrixView q = pass_.tape().head(0);
    for (Index row = 0; is_dueling_ && row < q.rows(); ++row)
      q.row(row) += pass_.tape().head(1)(row, 0) - q.row(row).mean();
    return q;
  }

  Pass pass_;
  bool is_dueling_;
};

inline std::span<float> row_of(MatrixView matrix, Index row) {
  return {&matrix(row, 0), static_cast<std::size_t>(matrix.cols())};
}

/// A Q-network for each group of agents. It takes the best legal action or, with probability
/// epsilon if it is not deterministic, any legal one.
class QPolicy final : public NeuralPolicy {
 public:
  using Options = QOptions;
  static constexpr std::string_view type = "q";

  QPolicy(const EnvSpec& spec, const Options& options, Rng& rng,
          NetworkFactory factory = dense_factory());
  QPolicy(const QPolicy& other);

  /// With their defaults.
  const Options& options() const { return options_; }
  /// As the option says, or else as it was in the file that the weights came from.
  bool normalizes_rewards() const { return normalizes_rewards_; }

  /// Its learner sets this to the lowest of its schedule.
  void set_epsilon(float epsilon) { epsilon_ = epsilon; }

  void act(const Decisions& decisions, Actions& actions) override {
    explore(decisions, decisions.deterministic ? 0 : epsilon_, actions);
  }
  void explore(const Decisions& decisions, float epsilon, Actions& actions);

  /// The best legal action's.
  float value(const Batch& batch, int row, RowMemory* memory = nullptr) override;
  /// Epsilon-greedy.
  void probabilities(const Batch& batch, std::span<const int> rows, RowMemory& memory,
                     MatrixView out) override;

  std::unique_ptr<Policy> clone() const override { return std::make_unique<QPolicy>(*this); }
  Json describe() const override { return description(type, to_json(options_)); }

  void persist(const Archive& archive) override {
    NeuralPolicy::persist(archive);
    archive("epsilon", epsilon_);
    if (archive.is_loading()) normalizes_rewards_ = archive.has("reward_scale/count");
    RewardScale scale = normalizes_rewards_ ? reward_scale() : RewardScale();
    if (normalizes_rewards_) archive("reward_scale", scale);
    set_reward_scale(scale);
  }

 private:
  GroupNetworks make_networks(int agent, Rng& rng) const override;
  void make_passes() override;
  MatrixView infer_outputs(int group, Samples& samples) override {
    return passes_[group].infer(samples);
  }
  OutputUnit output_unit(int /*agent*/, Index /*output*/) const override {
    return {.shift = reward_scale().baseline_value, .scale = reward_scale().unit()};
  }
  /// Calls `visit(row, its values, its mask)`.
  template <class Visit>
  void for_each_row(const Batch& batch, std::span<const int> rows, Visit visit);

  Options options_;
  std::vector<QPass> passes_;
  bool normalizes_rewards_;
  float epsilon_ = 0;
  std::vector<int> greedy_;
  std::vector<int> exploring_;
};

}  // namespace canter
