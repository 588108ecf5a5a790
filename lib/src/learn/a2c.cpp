#include "canter/learn/a2c.hpp"

#include <cmath>

namespace canter {
namespace {

/// Fewer than eight environments give a noisier gradient. Ranks may differ in theirs, and must
/// agree on a step size.
double larger_step(const EnvSpec& spec, int ranks) {
  return 2.5e-3 * (ranks > 1 ? 1 : std::sqrt(std::min(1.0, spec.n_envs / 8.0)));
}

void set_a2c_defaults(A2COptions& o, const EnvSpec& spec, int ranks) {
  const bool has_ent_coef = o.ent_coef.has_value();
  set_on_policy_defaults(o, spec);

  // With ranges, the larger steps that choices get fail on Pendulum, where the usual ones learn.
  const bool is_simple =
      is_simple_task(o, spec) && ActionLayout(spec.agents[0].action).n_ranges() == 0;
  if (o.learning_rate.is_constant_at(unset::a2c_learning_rate)) {
    o.learning_rate = is_simple ? larger_step(spec, ranks) : 7e-4;
    if (is_simple && !has_ent_coef) o.ent_coef = 0.007;  // or those steps settle too soon
  }
  if (o.gamma == unset::gamma) o.gamma = is_simple ? 0.995F : 0.99F;
  if (o.gae_lambda == unset::a2c_gae_lambda) o.gae_lambda = is_simple ? 0.8F : 1;
  unless_set(o.n_steps, narrow<NetworkOptions>(o).carries_memory() ? o.sequence_length : 5);
}

}  // namespace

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
    : Driver(name, spec, options, factory, set_a2c_defaults) {}

template class Driver<A2COptions, ActorCritic, Rollouts>;

}  // namespace canter
