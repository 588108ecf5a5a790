#include "canter/learn/a2c.hpp"

namespace canter {

/// Advantage actor-critic (Mnih et al. 2016, algorithm S3): one gradient step for each rollout, on
///   L = -A * log pi(a | s) + vf_coef * (R - V(s))^2 - ent_coef * H(pi(s)).
/// The formulas are in math/losses.hpp, and the entropy's in math/distributions.hpp.
void A2C::update() {
  if (is_pretraining()) return source().pretrain(networks_);
  struct Losses {
    double policy, value, entropy;
  };
  const bool has_symmetries = uses_symmetries(options(), policy().spec());
  const auto loss = [&](ActorCriticRows& rows) {
    const double policy = policy_gradient_loss(rows.log_probs(), rows.advantages(), rows.weight(),
                                               rows.log_prob_gradients());
    // A mirrored row is off the policy, so it weighs pi / pi_old, truncated (Ionides 2008).
    if (has_symmetries)
      rows.log_prob_gradients() *= (rows.log_probs() - rows.old_log_probs()).exp().min(2);
    const double value = squared_error_loss(
        rows.values(), rows.returns(), options().vf_coef * rows.weight(), rows.value_gradients());
    rows.set_entropy_gradient(-(*options().ent_coef)(steps()) * rows.weight());
    return Losses{.policy = policy, .value = value, .entropy = rows.entropy()};
  };

  const Losses mean = networks_.backward(source().once(), loss);
  report("value_loss", mean.value);
  report("policy_loss", mean.policy);
  report("entropy", mean.entropy);
  source().add_cloning(networks_);  // + bc_coef * -log pi(a | s), on any demonstrations
  networks_.step();
}

A2C::A2C(const EnvSpec& spec, const A2COptions& options, const NetworkFactory& factory)
    : Driver(name, spec, options, factory,
             [](A2COptions& unset, const EnvSpec& /*spec*/, int /*ranks*/) {
               unless_set(unset.n_steps, narrow<NetworkOptions>(unset).carries_memory()
                                             ? unset.sequence_length
                                             : 5);
             }) {}

template class Driver<A2COptions, ActorCritic, Rollouts>;

}  // namespace canter
