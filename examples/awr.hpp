#pragma once

#include <canter/canter.hpp>

namespace awr {

using namespace canter;

// clang-format off
#define AWR_OPTIONS(option)                                                                        \
  option(float, beta, 1, positive, "The temperature of the advantages.")                           \
  option(float, max_weight, 20, positive, "The most that one action may count for.")               \
  CANTER_ROLLOUT_OPTIONS(option)
// clang-format on

struct AWROptions {
  CANTER_OPTIONS(AWR_OPTIONS)
};

/// Advantage-weighted regression (Peng et al. 2019), on the latest rollout: the policy imitates its
/// own actions, the better ones more.
class AWR final : public Driver<AWROptions, ActorCritic, Rollouts> {
 public:
  static constexpr std::string_view name = "AWR";

  explicit AWR(const EnvSpec& spec, const AWROptions& options = {},
               const NetworkFactory& factory = native_factory())
      : Driver(name, spec, options, factory) {}

 private:
  /// L = -min(exp(A / beta), max_weight) * log pi(a | s) + vf_coef * (V(s) - R)^2 - ent_coef * H.
  void update() override {
    struct Losses {
      double policy, value;
    };
    const AWROptions& o = options();
    const auto loss = [&](ActorCriticRows& rows) {
      const Vector weights = (rows.advantages() / o.beta).exp().min(o.max_weight);
      rows.set_entropy_gradient(-(*o.ent_coef)(steps()) * rows.weight());
      return Losses{.policy = policy_gradient_loss(rows.log_probs(), weights, rows.weight(),
                                                   rows.log_prob_gradients()),
                    .value = squared_error_loss(rows.values(), rows.returns(),
                                                o.vf_coef * rows.weight(), rows.value_gradients())};
    };

    for (auto& minibatch : source().minibatches(o.n_epochs, o.batch_size)) {
      const Losses mean = networks_.backward(minibatch, loss);
      report("policy_loss", mean.policy);
      report("value_loss", mean.value);
      networks_.step();
    }
  }

  Trainable<ActorCriticRows> networks_ = trainable<ActorCriticRows>();
};

}  // namespace awr
