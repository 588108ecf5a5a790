#include "canter/learn/sac.hpp"

namespace canter {
namespace {

/// A body with many joints has many poor gaits, and a short random start shows it only the first.
void set_sac_defaults(SACOptions& unset, const EnvSpec& spec, int ranks) {
  const auto has_many_ranges = [](const AgentSpec& agent) {
    return ActionLayout(agent.action).n_ranges() > 4;
  };
  if (std::ranges::any_of(spec.agents, has_many_ranges)) unless_set(unset.learning_starts, 10'000);
  unless_set(unset.average_weights, 0.05F);
  set_off_policy_defaults(unset, spec, ranks);
}

}  // namespace

/// Soft actor-critic (Haarnoja et al. 2018, algorithm 1). Expectations over choices are exact
/// (Christodoulou 2019), and with quantiles it is TQC (Kuznetsov et al. 2020). The formulas are in
/// math/squashed_gaussian.hpp and math/critic_losses.hpp.
void SAC::update() {
  const SACOptions& o = options();
  ReplayMinibatch& batch = source().minibatch();
  read_temperatures();

  // J_Q = (Q(s, a) - y)^2 / 2,  y = r + gamma * (min_i Q'_i(s', a') - alpha * log pi(a' | s')),
  // with a' from pi (eq. 3 and 5).
  const CriticRows::Loss critics = critics_.backward(batch, [&](CriticRows& rows) {
    ActorPass& next = rows.act_next([&](ActorPass& actor) { actor.sample(rows.rng()); });
    MatrixView y = rows.lowest_targets(o.top_quantiles_to_drop_per_net);
    const float alpha = alphas_[rows.group()];
    // In a return of n steps the states between are paid for entropy too: the mean of that at s'.
    const auto goes_on = (rows.discounts() > 0).cast<float>();
    const float entropy = -(goes_on * next.log_probs()).sum() / std::max(1.0F, goes_on.sum());
    for (auto atom : y.colwise()) {
      atom = rows.rewards() + alpha * entropy * rows.inner_discounts() +
             rows.discounts() * (atom - alpha * next.log_probs());
    }
    return rows.regress(y);
  });
  source().report_critics(critics.loss, critics.q);
  critics_.step();

  if (updates() % o.policy_delay == 0) {
    struct Losses {
      double actor, cloning, entropy, alpha;
    };
    const float cloning = cloning_weight(o, is_pretraining(), steps(), critics.magnitude);
    const Losses mean = actor_.backward(batch, [&](ActorRows& rows) {
      // J_pi = alpha * log pi(a | s) - min_i Q_i(s, a), with a from pi (eq. 7 and 9).
      const float alpha = alphas_[rows.group()];
      rows.actor().sample(rows.rng());
      const double entropy = -rows.actor().log_probs().sum();
      const double value = rows.values(o.n_quantiles ? Pooling::mean : Pooling::lowest).sum();
      rows.set_gradients(/*of_value=*/-rows.weight(), /*of_log_prob=*/alpha * rows.weight());

      // J(alpha) = log alpha * (H - target): eq. 18, with log alpha in place of alpha.
      if (!o.ent_coef)
        rows.set_temperature_gradient((entropy - target_entropy(rows)) * rows.weight());

      return Losses{.actor = -alpha * entropy - value,
                    .cloning = rows.clone(cloning),
                    .entropy = entropy,
                    .alpha = alpha * static_cast<double>(rows.size())};
    });
    source().report_actor(mean.actor, mean.cloning);
    report("entropy", mean.entropy);
    report("ent_coef", mean.alpha * source().unit());
    actor_.step();
  } else {
    repeat_reports();
  }

  if (updates() % o.target_update_interval == 0) critics_.blend_target(*o.tau);
}

void SAC::read_temperatures() {
  const SACOptions& o = options();
  const double unit = source().unit();
  alphas_.clear();
  for (int group = 0; group < policy().n_groups(); ++group)
    alphas_.push_back(o.ent_coef
                          ? static_cast<float>((*o.ent_coef)(steps()) / unit)
                          : o.ent_coef_init.in(unit)*trained_policy().temperature_factor(group));
}

/// Summed over the rows. One that masks leave out of reach would raise alpha without limit.
double SAC::target_entropy(ActorRows& rows) const {
  const auto count = static_cast<double>(rows.size());
  const auto ranges = static_cast<double>(rows.actor().layout().n_ranges());
  const double of_choices = rows.uniform_entropy();
  if (!options().target_entropy) return 0.2 * of_choices - ranges * count;
  const double most = of_choices + std::numbers::ln2 * ranges * count;
  return std::min(*options().target_entropy * count, 0.98 * most);
}

SAC::SAC(const EnvSpec& spec, const SACOptions& options, const NetworkFactory& factory)
    : Driver(name, spec, options, factory, set_sac_defaults) {}

template class Driver<SACOptions, SoftPolicy, Replay>;

}  // namespace canter
