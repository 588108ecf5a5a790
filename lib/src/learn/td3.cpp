#include "canter/learn/td3.hpp"

namespace canter {
namespace {

/// With no entropy to keep it searching, TD3 holds on to the first behaviour that pays. So it sees
/// more random steps than SAC before it chooses one, and its values follow the rewards sooner.
void set_defaults(TD3Options& unset, const EnvSpec& spec, int ranks) {
  unless_set(unset.learning_starts, 5000);
  unless_set(unset.tau, 0.01F);
  unless_set(unset.n_steps, 2);
  set_off_policy_defaults(unset, spec, ranks);
}

}  // namespace

/// Twin delayed DDPG (Fujimoto et al. 2018, algorithm 1). With demonstrations to clone it is TD3+BC
/// (Fujimoto and Gu 2021), and with a central critic MADDPG (Lowe et al. 2017). The formulas are in
/// math/critic_losses.hpp.
void TD3::update() {
  const TD3Options& o = options();
  ReplayMinibatch& batch = source().minibatch();

  // J_Q = (Q(s, a) - y)^2 / 2,  y = r + gamma * min_i Q'_i(s', pi'(s') + clipped noise)  (eq. 14).
  const CriticRows::Loss critics = critics_.backward(batch, [&](CriticRows& rows) {
    rows.act_next([&](ActorPass& target) {
      target.take_mode();
      target.add_noise(rows.rng(), o.target_policy_noise, o.target_noise_clip);
    });
    MatrixView y = rows.lowest_targets(o.top_quantiles_to_drop_per_net);
    y = (y.colwise() * rows.discounts()).colwise() + rows.rewards();
    return rows.regress(y);
  });
  source().report_critics(critics.loss, critics.q);
  critics_.step();
  if (updates() % o.policy_delay != 0) return repeat_reports();

  // J_pi = -Q_1(s, pi(s)) + cloning * (pi(s) - a)^2 + c * mu(s)^2,  with pi = tanh(mu).
  struct Losses {
    double actor, cloning;
  };
  const float cloning = cloning_weight(o, is_pretraining(), steps(), critics.magnitude);
  const Losses mean = actor_.backward(batch, [&](ActorRows& rows) {
    rows.actor().take_mode();
    const double value = rows.values(o.n_quantiles ? Pooling::mean : Pooling::first).sum();
    rows.set_gradients(/*of_value=*/-rows.weight());
    const double penalty = rows.penalize_preactivations(o.preactivation_coef);
    return Losses{.actor = penalty - value, .cloning = rows.clone(cloning)};
  });
  source().report_actor(mean.actor, mean.cloning);
  actor_.step();

  critics_.blend_target(*o.tau);  // and the actor's
}

TD3::TD3(const EnvSpec& spec, const TD3Options& options, const NetworkFactory& factory)
    : Driver(name, spec, options, factory, set_defaults) {}

template class Driver<TD3Options, DeterministicPolicy, Replay>;

}  // namespace canter
