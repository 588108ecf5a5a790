#include "canter/learn/q_trainer.hpp"

namespace canter {

QTrainer::QTrainer(QPolicy& policy, ThreadPool& pool, const DQNOptions& options)
    : policy_(&policy),
      pool_(&pool),
      options_(options),
      optimizers_(policy, pool,
                  {.kind = options.optimizer,
                   .eps = options.optimizer_eps,
                   .weight_decay = *options.weight_decay}),
      shares_(policy.n_groups()),
      sums_(pool.size()),
      rows_(policy.n_groups()) {
  policy.set_threads(pool.size());
  for (int group = 0; group < policy.n_groups(); ++group) {
    const GroupNetworks& online = policy.networks(group);
    const GroupNetworks& target = targets_.emplace_back(online.clone());
    const auto agent = std::ranges::find(policy.groups(), group) - policy.groups().begin();
    for (int thread = 0; thread < pool.size(); ++thread) {
      workspaces_.push_back(
          {.raw = Observations(policy.spec().agents[agent].observation, 1, online.form.mask),
           .now = Samples(online.form),
           .later = Samples(online.form),
           .online = QPass(online, thread),
           .target = QPass(target, thread)});
    }
  }
}

void QTrainer::look_ahead(const TransitionStore& store, const Minibatch& minibatch,
                          std::span<const int> rows, int n, Workspace& work,
                          std::vector<float>& targets) const {
  work.later.resize(std::ssize(rows));
  work.windows.clear();
  for (int i = 0; const int row : rows) {
    const int slot = minibatch.slots[row];
    store.read_next(work.windows.emplace_back(store.window(slot, n, options_.gamma)).last,
                    {work.raw, 0});
    policy_->features().encode(store.agent(slot), {work.raw, 0}, work.later, i++);
  }
  const MatrixView valued = work.target.infer(work.later);
  const MatrixView chosen = options_.double_q ? work.online.infer(work.later) : valued;
  targets.clear();
  for (Index i = 0; const auto& [reward, discount, last] : work.windows) {
    targets.push_back(q_target(reward, discount, row_of(chosen, i), row_of(valued, i),
                               work.later.masks.row<std::uint8_t>(i)));
    ++i;
  }
}

QTrainer::Report QTrainer::backpropagate(const TransitionStore& store, Minibatch& minibatch,
                                         float margin_coef, Communicator* ranks) {
  const auto size = static_cast<int>(minibatch.slots.size());
  const auto is_shown = [&](int slot) { return slot < store.demonstrations(); };
  const auto shown = static_cast<float>(
      sum_over(ranks, static_cast<double>(std::ranges::count_if(minibatch.slots, is_shown))));
  const float n_step_coef = options_.n_step_coef.value_or(0);
  minibatch.errors.resize(size);
  for (std::vector<int>& share : shares_) share.clear();
  for (int row = 0; row < size; ++row)
    shares_[policy_->groups()[store.agent(minibatch.slots[row])]].push_back(row);
  pieces_.clear();
  for (int group = 0; group < policy_->n_groups(); ++group) {
    pieces_.add(group, policy_->networks(group), {.first = 0, .rows = std::ssize(shares_[group])},
                pool_->size());
    rows_[group] = static_cast<double>(shares_[group].size());
  }
  const float all_rows = optimizers_.count_rows(rows_, ranks);

  std::ranges::fill(sums_, Report{});
  pieces_.run(*pool_, [&](int thread, const Pieces::Piece& piece) {
    Workspace& work = workspaces_[piece.group * pool_->size() + thread];
    const auto rows = std::span(shares_[piece.group]).subspan(piece.slice.first, piece.slice.rows);
    look_ahead(store, minibatch, rows, options_.n_step_coef ? 1 : *options_.n_steps, work,
               work.targets);
    if (n_step_coef > 0)
      look_ahead(store, minibatch, rows, *options_.n_steps, work, work.n_step_targets);

    work.now.resize(piece.slice.rows);
    for (int i = 0; const int row : rows) {
      store.read(minibatch.slots[row], {work.raw, 0});
      policy_->features().encode(store.agent(minibatch.slots[row]), {work.raw, 0}, work.now, i++);
    }
    const MatrixView q = work.online.forward(work.now);
    MatrixView gradient = work.online.gradient();
    gradient = 0;

    Report sum = sums_[thread];
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const int slot = minibatch.slots[rows[i]];
      const int action = store.action(slot);
      const float weight = minibatch.weights[rows[i]];
      const auto add_td_loss = [&](float target, float coef, double& total) {
        const auto [loss, slope] = huber_loss(q(i, action) - target, *options_.huber_delta);
        gradient(i, action) += coef * weight * slope / all_rows;
        total += weight * loss;
      };
      add_td_loss(work.targets[i], 1, sum.td);
      if (n_step_coef > 0) add_td_loss(work.n_step_targets[i], n_step_coef, sum.n_step);
      if (is_shown(slot)) {
        sum.margin += weight * margin_loss(row_of(q, i), work.now.masks.row<std::uint8_t>(i),
                                           action, options_.margin, margin_coef * weight / shown,
                                           row_of(gradient, i));
      }
      minibatch.errors[rows[i]] = std::abs(q(i, action) - work.targets[i]);
      sum.q += q(i, action);
    }
    sums_[thread] = sum;
    work.online.backward();
  });

  std::array<double, 4> totals{};
  for (const Report& sum : sums_) {
    std::ranges::transform(totals, std::array{sum.td, sum.n_step, sum.margin, sum.q},
                           totals.begin(), std::plus());
  }
  sum_over(ranks, totals);
  const Report mean{.td = totals[0] / all_rows,
                    .n_step = totals[1] / all_rows,
                    .margin = totals[2] / std::max(1.0F, shown),
                    .q = totals[3] / all_rows,
                    .demonstrations = shown / all_rows};
  require_finite(mean.td + mean.n_step + mean.margin, "TD loss");
  return mean;
}

void QTrainer::update_targets(float share) {
  for (int group = 0; group < policy_->n_groups(); ++group) {
    targets_[group].networks[0]->blend(*policy_->networks(group).networks[0], share);
  }
}

void QTrainer::persist(const Archive& archive) {
  archive("optimizers", optimizers_);
  for (std::size_t group = 0; group < targets_.size(); ++group) {
    archive["targets"](std::to_string(group), *targets_[group].networks[0]);
  }
}

}  // namespace canter
