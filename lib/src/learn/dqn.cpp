#include "canter/learn/dqn.hpp"

namespace canter {
namespace {

bool sees_only_one_hots(const AgentSpec& agent) {
  return std::ranges::all_of(agent.observation.fields(), [](const Space::Entry& field) {
    const Space::Kind kind = field.second.kind();
    return kind == Space::Kind::discrete || kind == Space::Kind::multi_discrete;
  });
}

/// The later steps of a return were taken toward the real goal, not one in hindsight. And on
/// one-hots, long returns and Munchausen's gaps together settle on worse actions than either alone.
int usual_n_steps(const DQNOptions& options, const EnvSpec& spec) {
  return options.hindsight || std::ranges::all_of(spec.agents, sees_only_one_hots) ? 1 : 5;
}

}  // namespace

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

/// y = r_1 + ... + gamma^(n-1) * r_n + gamma^n * Q_target(s', argmax over legal a' of Q(s', a')).
/// That is double Q-learning (van Hasselt et al. 2016); without it, the target network chooses too.
/// Munchausen's target (Vieillard et al. 2020, eq. 7) softens that choice, and adds
///   munchausen * temperature * log pi(a | s),  pi = softmax(Q(s, .) / temperature).
/// The paper takes that Q from the target network, which costs a pass and learned no better.
/// The formulas are in math/q_losses.hpp.
float DQN::td_target(QRows& rows, const QRows::Future& future, Index row,
                     const Branch& branch) const {
  constexpr float temperature = 0.03F;  // in typical rewards
  const float reward = future.returns[row].reward;
  const float discount = future.returns[row].discount;
  const auto choosing = branch.of(future.online.row<float>(row));
  const auto target = branch.of(future.target.row<float>(row));
  const auto mask = branch.of(future.masks.row<std::uint8_t>(row));
  const float munchausen = *options().munchausen;
  if (munchausen == 0) return q_target(reward, discount, choosing, target, mask);

  const float bonus = munchausen_bonus(rows.q(row, branch), rows.mask(row, branch),
                                       rows.action(row, branch), temperature);
  return reward + munchausen * bonus +
         (discount == 0 ? 0 : discount * soft_value(choosing, target, mask, temperature));
}

/// L = importance * huber(Q(s, a) - y). The importance is 1, or PrioritizedReplay's. With several
/// branches, y and L are means over them (Tavakoli et al. 2018, eq. 6 and 7).
DQN::TdLoss DQN::td_loss(QRows& rows, int n, float coef, bool sets_priorities) const {
  const auto& given_delta = options().huber_delta;
  const float delta =
      given_delta ? static_cast<float>(*given_delta / source().unit()) : default_huber_delta_;
  const float per_branch = 1 / static_cast<float>(rows.branches().size());
  const QRows::Future future = rows.look_ahead(n, /*with_online=*/options().double_q);

  TdLoss sum;
  for (Index row = 0; row < rows.size(); ++row) {
    float y = 0;
    for (const Branch& branch : rows.branches())
      y += per_branch * td_target(rows, future, row, branch);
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
  report("mean_q", mean.q * unit + trained_policy().reward_scale().baseline_value);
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
  unless_set(unset.munchausen, 0);
}

// With the usual 1, the few steps that end an episode cannot hold the values down, and on CartPole
// they grow without limit.
constexpr float dqn_huber_delta = 10;

DQN::DQN(const EnvSpec& spec, const DQNOptions& options, const NetworkFactory& factory)
    : DQN(
          name, spec, options, factory,
          [](DQNOptions& unset, const EnvSpec& env, int /*ranks*/) {
            unless_set(unset.n_steps, usual_n_steps(unset, env));
            // Its temperature is right only for rewards of about unit size.
            unless_set(unset.munchausen, unset.normalize_rewards ? 0.9F : 0);
            unless_set(unset.average_weights, 0.05F);
            set_dqn_defaults(unset, env, dqn_huber_delta);
          },
          dqn_huber_delta) {}

template class Driver<DQNOptions, QPolicy, Replay>;

}  // namespace canter
