#include "canter/learn/ppo.hpp"

namespace canter {

/// Proximal policy optimisation (Schulman et al. 2017, algorithm 1): some epochs of minibatches, on
///   L = L_clip + vf_coef * L_value - ent_coef * H(pi(s))    (eq. 9, as a loss).
/// The advantages are generalised ones (eq. 11), which Rollouts has estimated. The formulas are in
/// math/losses.hpp, and the entropy's in math/distributions.hpp.
void PPO::update() {
  if (is_pretraining()) return source().pretrain(networks_);
  struct Losses {
    double policy, value, entropy, kl, clipped;
  };
  const PPOOptions& o = options();
  const auto loss = [&](ActorCriticRows& rows) {
    // L_clip = -min(r * A, clip(r, 1 - clip_range, 1 + clip_range) * A),  r = pi / pi_old  (eq. 7).
    const SurrogateLoss surrogate =
        clipped_surrogate_loss(rows.log_probs(), rows.old_log_probs(), rows.advantages(),
                               o.clip_range(steps()), rows.weight(), rows.log_prob_gradients());

    // L_value = (V(s) - R)^2, where V may be held within clip_range_vf of the rollout's.
    const float value_weight = o.vf_coef * rows.weight();
    const double value =
        o.clip_range_vf
            ? clipped_value_loss(rows.values(), rows.old_values(), rows.returns(),
                                 (*o.clip_range_vf)(steps()), value_weight, rows.value_gradients())
            : squared_error_loss(rows.values(), rows.returns(), value_weight,
                                 rows.value_gradients());

    // The entropy bonus.
    rows.set_entropy_gradient(-(*o.ent_coef)(steps()) * rows.weight());

    return Losses{.policy = surrogate.loss,
                  .value = value,
                  .entropy = rows.entropy(),
                  .kl = surrogate.kl,
                  .clipped = surrogate.clipped};
  };

  for (RolloutMinibatch& minibatch : source().minibatches(o.n_epochs, *o.batch_size)) {
    const Losses mean = networks_.backward(minibatch, loss);
    report("value_loss", mean.value);
    report("policy_loss", mean.policy);
    report("entropy", mean.entropy);
    report("approx_kl", mean.kl);
    report("clip_fraction", mean.clipped);
    if (o.target_kl && mean.kl > 1.5 * *o.target_kl) {  // the early stop
      networks_.clear_gradients();
      break;
    }
    source().add_cloning(networks_);  // + bc_coef * -log pi(a | s), on any demonstrations
    networks_.step();
  }
}

PPO::PPO(const EnvSpec& spec, const PPOOptions& options, const NetworkFactory& factory)
    : Driver(name, spec, options, factory, [](PPOOptions& unset, const EnvSpec& env, int ranks) {
        if (unset.target_kl && unset.random_shift > 0)
          fail(
              "option 'target_kl' cannot tell an update's divergence from that of a "
              "'random_shift': choose one");
        if (unset.target_kl && uses_symmetries(unset, env))
          fail(
              "option 'target_kl' cannot tell an update's divergence from that of a symmetry: "
              "unset it, or turn 'use_symmetries' off");
        // Small minibatches cut sequences short, and cost less than a meeting of processes.
        const int least = ranks > 1 || unset.conv || unset.memory ? 256 : 64;
        unless_set(unset.n_steps, std::max(16, 2048 / env.n_envs));
        unless_set(unset.batch_size, least * env.agents_per_step());
      }) {}

template class Driver<PPOOptions, ActorCritic, Rollouts>;

}  // namespace canter
