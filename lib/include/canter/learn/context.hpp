#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "canter/core/named_numbers.hpp"
#include "canter/core/thread_pool.hpp"
#include "canter/learn/augmentation.hpp"
#include "canter/learn/curiosity.hpp"
#include "canter/learn/diagnosis.hpp"
#include "canter/learn/extra_loss.hpp"
#include "canter/learn/reward_normalizer.hpp"
#include "canter/policy/neural_policy.hpp"

namespace canter {

struct OptimizerSettings {
  template <class Options>
  static OptimizerSettings of(const Options& options) {
    OptimizerSettings settings{.spec = {.kind = options.optimizer,
                                        .eps = options.optimizer_eps,
                                        .max_fan_in = options.max_fan_in},
                               .learning_rate = *std::optional<Schedule>(options.learning_rate),
                               .max_grad_norm = options.max_grad_norm};
    if constexpr (requires { options.weight_decay; })
      settings.spec.weight_decay = *options.weight_decay;
    if constexpr (requires { options.critic_learning_rate; })
      settings.critic_learning_rate = options.critic_learning_rate;
    if constexpr (requires { options.desired_kl; })
      settings.desired_kl = std::optional<float>(options.desired_kl).value_or(0);
    return settings;
  }

  OptimizerSpec spec{};
  Schedule learning_rate{};
  std::optional<Schedule> critic_learning_rate{};
  std::optional<float> max_grad_norm{};
  float desired_kl = 0;
};

/// The mean of each number that is reported during an update.
class MetricMeans {
 public:
  /// Refuses one that is not finite, so that no step is taken on it.
  void add(std::string_view name, double value);
  /// Takes over those of `means` that have not been reported.
  void fill_from(const NamedNumbers& means);
  void fill_from(const NamedNumbers& means, std::string_view name);
  /// Replaces `means` with them, and starts again.
  void move_to(NamedNumbers& means);

  void persist(const Archive& archive);

 private:
  NamedNumbers sums_;
  NamedNumbers counts_;
};

/// What the driver shares with a learner's parts. It stays where it is when the learner is moved.
struct LearnerContext {
  int n_ranks() const { return ranks ? ranks->size() : 1; }

  /// Between minibatches, where an update may be set aside by an exception.
  void allow_interruption() {
    has_stepped = false;
    if (*heartbeat) (*heartbeat)();
  }

  Occasion occasion(const Batch& batch) const {
    return {.step = static_cast<double>(batch.serial()), .run_steps = static_cast<double>(steps)};
  }

  /// Leaves a warning unless the networks train in this precision.
  void check_precision(Precision wanted);
  /// All that have come up since the last call.
  std::vector<std::string> take_warnings(bool is_ending);

  std::unique_ptr<NeuralPolicy> policy;
  std::shared_ptr<ThreadPool> pool;
  Rng rng;
  RewardNormalizer rewards;
  Diagnosis diagnosis;
  OptimizerSettings optimizer;
  Augmentation augmentation{};
  std::shared_ptr<Communicator> ranks{};
  ExtraLoss extra_loss{};
  std::optional<Curiosity> curiosity{};
  MetricMeans metrics{};
  std::vector<std::string> warnings{};  ///< that are still to be given
  std::int64_t steps = 0;
  const std::function<void()>* heartbeat = nullptr;
  bool has_stepped = false;  ///< on this minibatch, which must then be finished
};

}  // namespace canter
