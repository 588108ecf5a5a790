#include "canter/learn/ppo.hpp"

namespace canter {
namespace {

/// A symmetry or a shift moves a row's probabilities too, before any step has been taken.
const char* other_cause_of_divergence(const PPOOptions& options, const EnvSpec& spec) {
  if (options.random_shift > 0) return "a 'random_shift': choose one";
  return uses_symmetries(options, spec) ? "a symmetry: unset it, or turn 'use_symmetries' off"
                                        : nullptr;
}

/// Each range adds noise to an advantage, so with fewer of them it can look further ahead.
float gae_lambda_for(const Space& action) {
  const auto ranges = static_cast<float>(ActionLayout(action).n_ranges());
  return ranges == 0 ? 0.95F : 1 - std::clamp(ranges / 120, 0.02F, 0.05F);
}

void set_ppo_defaults(PPOOptions& o, const EnvSpec& spec, int ranks) {
  set_on_policy_defaults(o, spec);
  const char* other_cause = other_cause_of_divergence(o, spec);
  if (other_cause != nullptr && (o.target_kl || o.desired_kl > 0))
    fail("option '{}' cannot tell an update's divergence from that of {}",
         o.target_kl ? "target_kl" : "desired_kl", other_cause);

  const bool is_simple = is_simple_task(o, spec);
  const bool has_rate = !o.learning_rate.is_constant_at(unset::ppo_learning_rate);
  unless_set(o.desired_kl, is_simple && !has_rate && other_cause == nullptr ? 0.02F : 0);
  if (!has_rate) o.learning_rate = o.desired_kl > 0 ? 1e-3 : 3e-4;

  // So long a horizon needs the baseline that `normalize_rewards` takes from such episodes.
  const bool has_gamma = o.gamma != unset::gamma;
  if (!has_gamma) o.gamma = 0.99F;
  unless_set(o.max_gamma, is_simple && !has_gamma && o.normalize_rewards ? 0.999F : 0);
  if (o.gae_lambda == unset::ppo_gae_lambda)
    o.gae_lambda = is_simple ? gae_lambda_for(spec.agents[0].action) : 0.95F;

  // Small minibatches cut sequences short, and cost less than a meeting of processes.
  const int least = ranks > 1 || o.conv || o.memory ? 256 : o.desired_kl > 0 ? 128 : 64;
  unless_set(o.n_steps, std::max(16, 2048 / spec.n_envs));
  unless_set(o.batch_size, least * spec.agents_per_step());
}

}  // namespace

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
    networks_.adapt_actor_step(mean.kl);
  }
}

PPO::PPO(const EnvSpec& spec, const PPOOptions& options, const NetworkFactory& factory)
    : Driver(name, spec, options, factory, set_ppo_defaults) {}

template class Driver<PPOOptions, ActorCritic, Rollouts>;

}  // namespace canter
