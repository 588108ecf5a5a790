#include "canter/learn/dqn.hpp"

namespace canter {

void DQN::update() {
  q_network_.update_target(options().tau, *options().target_update_interval, source().age());
  if (source().minibatch().imitable > 0 || options().n_step_coef.has_value()) {
    dqfd_update();
  } else {
    dqn_update();
  }
}

/// Deep Q-learning (Mnih et al. 2015, algorithm 1): one gradient step on the TD loss.
void DQN::dqn_update() {
  const auto loss = [&](QRows& rows) {
    return td_loss(rows, *options().n_steps, /*coef=*/1, /*sets_priorities=*/true);
  };
  report_td(q_network_.backward(source().minibatch(), loss));
  q_network_.step();
}

/// L = importance * huber(Q(s, a) - y),
/// y = r_1 + ... + gamma^(n-1) * r_n + gamma^n * Q_target(s', argmax over legal a' of Q(s', a')).
/// That is double Q-learning (van Hasselt et al. 2016); without it, the target network chooses too.
/// With several branches, y and L are means over them (Tavakoli et al. 2018, eq. 6 and 7).
/// `q_target` and `huber_loss` are in math/q_losses.hpp. The importance is 1, or
/// PrioritizedReplay's.
DQN::TdLoss DQN::td_loss(QRows& rows, int n, float coef, bool sets_priorities) const {
  const auto& given_delta = options().huber_delta;
  const float delta =
      given_delta ? static_cast<float>(*given_delta / source().unit()) : default_huber_delta_;
  const float per_branch = 1 / static_cast<float>(rows.branches().size());
  const QRows::Future future = rows.look_ahead(n, /*with_online=*/options().double_q);

  TdLoss sum;
  for (Index row = 0; row < rows.size(); ++row) {
    float y = 0;
    for (const Branch& branch : rows.branches()) {
      y += per_branch * q_target(future.returns[row].reward, future.returns[row].discount,
                                 branch.of(future.online.row<float>(row)),
                                 branch.of(future.target.row<float>(row)),
                                 branch.of(future.masks.row<std::uint8_t>(row)));
    }
    const float importance = rows.importance(row) * per_branch;
    for (const Branch& branch : rows.branches()) {
      const int action = rows.action(row, branch);
      const float q = rows.q(row, branch)[action];
      const auto [loss, slope] = huber_loss(q - y, delta);
      rows.gradient(row, branch)[action] += coef * importance * slope * rows.weight();
      if (sets_priorities) rows.add_error(row, per_branch * std::abs(q - y));
      sum.loss += importance * loss;
      sum.q += per_branch * q;
    }
  }
  return sum;
}

/// In the environment's units.
void DQN::report_td(const TdLoss& mean) {
  const double unit = source().unit();
  report("td_loss", mean.loss * unit * unit);
  report("mean_q", mean.q * unit + policy().reward_scale().baseline_value);
}

void set_dqn_defaults(DQNOptions& unset, const EnvSpec& spec, float huber_delta) {
  unset = widen(with_defaults(narrow<QOptions>(unset), spec), unset);
  const bool images = unset.conv.has_value();
  const bool sequences = narrow<NetworkOptions>(unset).carries_memory();
  unless_set(unset.learning_rate, images ? 1e-4 : 1e-3);
  if (!unset.normalize_rewards) unless_set(unset.huber_delta, huber_delta);
  unless_set(unset.learning_starts, 1000);
  unless_set(unset.batch_size, sequences ? 256 : images ? 32 : 128);
  unless_set(unset.n_steps, 1);
  unless_set(unset.train_freq, sequences ? 16 : images ? 4 : 2);
  unless_set(unset.target_update_interval, unset.tau < 1 ? *unset.train_freq : images ? 2000 : 250);
  unless_set(unset.epsilon, Schedule::linear(1, 0.05, 10'000));
  unless_set(unset.weight_decay, 0);
  unless_set(unset.pretrain_updates, 0);
}

// With the usual 1, the few steps that end an episode cannot hold the values down, and on CartPole
// they grow without limit.
constexpr float dqn_huber_delta = 10;

DQN::DQN(const EnvSpec& spec, const DQNOptions& options, const NetworkFactory& factory)
    : DQN(
          name, spec, options, factory,
          [](DQNOptions& unset, const EnvSpec& env, int /*ranks*/) {
            set_dqn_defaults(unset, env, dqn_huber_delta);
          },
          dqn_huber_delta) {}

template class Driver<DQNOptions, QPolicy, Replay>;

}  // namespace canter
