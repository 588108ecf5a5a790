#include "canter/learn/dqn.hpp"

namespace canter {

/// Deep Q-learning from demonstrations (Hester et al. 2018): one gradient step on
///   J = J_DQ + n_step_coef * J_n + margin_coef * J_E + weight_decay * J_L2.
/// DQN takes this update too, once it has something to imitate or an n_step_coef. `td_loss` is in
/// dqn.cpp, and `margin_loss` in math/q_losses.hpp.
void DQN::dqfd_update() {
  struct Losses {
    TdLoss td{}, n_step{};
    double margin = 0, demonstrations = 0;
  };
  const DQNOptions& o = options();
  const double unit = source().unit();
  const auto loss = [&](QRows& rows) {
    Losses sum;
    // J_DQ: DQN's own TD loss, over one step. Where there is no J_n, it spans n_steps itself.
    sum.td = td_loss(rows, o.n_step_coef ? 1 : *o.n_steps, /*coef=*/1, /*sets_priorities=*/true);

    // J_n: the same, over n steps.
    if (o.n_step_coef > 0)
      sum.n_step = td_loss(rows, *o.n_steps, *o.n_step_coef, /*sets_priorities=*/false);

    // J_E = max over a of [Q(s, a) + margin * (a != a_E)] - Q(s, a_E), a mean over demonstrations.
    for (Index row = 0; row < rows.size(); ++row) {
      if (!rows.is_demonstration(row)) continue;
      const float weight = rows.importance(row) / static_cast<float>(rows.branches().size());
      for (const Branch& branch : rows.branches()) {
        sum.margin +=
            weight * margin_loss(rows.q(row, branch), rows.mask(row, branch),
                                 rows.action(row, branch), o.margin.in(unit),
                                 o.margin_coef(steps()) * weight * rows.demonstration_weight(),
                                 rows.gradient(row, branch));
      }
      ++sum.demonstrations;
    }
    return sum;
  };

  const Losses mean = q_network_.backward(source().minibatch(), loss);
  report_td(mean.td);
  if (o.n_step_coef > 0) report("n_step_loss", mean.n_step.loss * unit * unit);
  if (source().minibatch().imitable > 0) {
    report("margin_loss", mean.demonstrations > 0 ? mean.margin / mean.demonstrations * unit : 0);
    report("demo_share", mean.demonstrations);
  }
  // J_L2 = |w|^2 / 2: Optimizers::step has weight_decay * w added to the gradient, and reports it.
  q_network_.step();
}

constexpr float dqfd_huber_delta = 1;

DQfD::DQfD(const EnvSpec& spec, const DQNOptions& options, const NetworkFactory& factory)
    : DQN(
          name, spec, options, factory,
          [](DQNOptions& unset, const EnvSpec& env, int /*ranks*/) {
            if (!canter::with_defaults(narrow<QOptions>(unset), env).conv)
              unless_set(unset.learning_rate, 5e-4);
            unless_set(unset.learning_starts, 0);
            unless_set(unset.n_steps, 10);
            unless_set(unset.epsilon, 0.01);
            unless_set(unset.weight_decay, 1e-5F);
            unless_set(unset.n_step_coef, 1);
            unless_set(unset.pretrain_updates, 5000);
            if (!unset.prioritized) unless_set(unset.demo_share, 0.5F);
            set_dqn_defaults(unset, env, dqfd_huber_delta);
          },
          dqfd_huber_delta) {}

}  // namespace canter
