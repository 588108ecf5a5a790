#include "canter/learn/q_trainer.hpp"

#include "canter/core/sums.hpp"

namespace canter {
namespace {

std::vector<GroupNetworks> copy_networks(const QPolicy& policy) {
  std::vector<GroupNetworks> copies;
  copies.reserve(policy.n_groups());
  for (int group = 0; group < policy.n_groups(); ++group)
    copies.push_back(policy.networks(group).clone());
  return copies;
}

}  // namespace

QTrainer::QTrainer(QPolicy& policy, ThreadPool& pool, const DQNOptions& options)
    : policy_(&policy),
      options_(options),
      optimizers_(policy, pool,
                  {.kind = options.optimizer,
                   .eps = options.optimizer_eps,
                   .weight_decay = *options.weight_decay}),
      targets_(copy_networks(policy)),
      pieces_(policy, pool),
      workspaces_(policy, pool,
                  [this](int group, int thread) { return make_workspace(group, thread); }),
      group_rows_(policy.n_groups()),
      sums_(pool.size()) {}

QTrainer::Workspace QTrainer::make_workspace(int group, int thread) const {
  const GroupNetworks& online = policy_->networks(group);
  const auto agent = std::ranges::find(policy_->groups(), group) - policy_->groups().begin();
  return {.raw = Observations(policy_->spec().agents[agent].observation, 1, online.form.mask),
          .now = Samples(online.form),
          .later = Samples(online.form),
          .online = QPass(online, thread),
          .target = QPass(targets_[group], thread)};
}

QTrainer::Report QTrainer::backpropagate(const TransitionStore& store, Minibatch& minibatch,
                                         const Units& units, float margin_coef, Communicator* ranks,
                                         const std::function<void()>& heartbeat) {
  units_ = units;
  deal(store, minibatch);
  minibatch.errors.resize(minibatch.slots.size());
  const float all_rows = optimizers_.count_rows(pieces_.group_rows(), ranks);
  const auto is_shown = [&](int slot) { return slot < store.demonstrations(); };
  const auto shown = static_cast<float>(
      sum_over(ranks, static_cast<double>(std::ranges::count_if(minibatch.slots, is_shown))));
  const Shares shares{.td = 1 / all_rows, .margin = margin_coef / std::max(1.0F, shown)};

  std::ranges::fill(sums_, Report{});
  pieces_.run(
      [&](int thread, const Pieces::Piece& piece) {
        Workspace& work = workspaces_(piece.group, thread);
        const auto rows =
            std::span(group_rows_[piece.group]).subspan(piece.slice.first, piece.slice.rows);
        look_ahead(store, minibatch, rows, options_.n_step_coef ? 1 : *options_.n_steps, work,
                   work.targets);
        if (options_.n_step_coef > 0)
          look_ahead(store, minibatch, rows, *options_.n_steps, work, work.n_step_targets);
        sums_[thread] = added(sums_[thread], losses(store, minibatch, rows, shares, work));
        work.online.backward();
      },
      heartbeat);

  const Report total = total_of(sums_, ranks);
  require_finite(total.td + total.n_step + total.margin, "TD loss");
  return {.td = total.td / all_rows,
          .n_step = total.n_step / all_rows,
          .margin = total.margin / std::max(1.0F, shown),
          .q = total.q / all_rows,
          .demonstrations = shown / all_rows};
}

void QTrainer::deal(const TransitionStore& store, const Minibatch& minibatch) {
  for (std::vector<int>& rows : group_rows_) rows.clear();
  for (int row = 0; const int slot : minibatch.slots)
    group_rows_[policy_->groups()[store.agent(slot)]].push_back(row++);
  pieces_.clear();
  for (int group = 0; group < policy_->n_groups(); ++group)
    pieces_.add(group, {.first = 0, .rows = std::ssize(group_rows_[group])});
}

void QTrainer::look_ahead(const TransitionStore& store, const Minibatch& minibatch,
                          std::span<const int> rows, int n, Workspace& work,
                          std::vector<float>& targets) const {
  work.later.resize(std::ssize(rows));
  work.windows.clear();
  for (int i = 0; const int row : rows) {
    const int slot = minibatch.slots[row];
    store.read_next(
        work.windows.emplace_back(store.window(slot, n, options_.gamma, units_.rewards)).last,
        {work.raw, 0});
    policy_->features().encode(store.agent(slot), {work.raw, 0}, work.later, i++);
  }
  MatrixView valued = work.target.infer(work.later);
  valued *= units_.output_scale;
  const MatrixView chosen = options_.double_q ? work.online.infer(work.later) : valued;
  targets.clear();
  for (Index i = 0; const auto& [reward, discount, last] : work.windows) {
    targets.push_back(q_target(reward, discount, row_of(chosen, i), row_of(valued, i),
                               work.later.masks.row<std::uint8_t>(i)));
    ++i;
  }
}

QTrainer::Report QTrainer::losses(const TransitionStore& store, Minibatch& minibatch,
                                  std::span<const int> rows, Shares shares, Workspace& work) const {
  work.now.resize(std::ssize(rows));
  for (int i = 0; const int row : rows) {
    store.read(minibatch.slots[row], {work.raw, 0});
    policy_->features().encode(store.agent(minibatch.slots[row]), {work.raw, 0}, work.now, i++);
  }
  // That scale is left out of the gradient, so that a norm or a decay means the same at any.
  MatrixView q = work.online.forward(work.now);
  q *= units_.output_scale;
  MatrixView gradient = work.online.gradient();
  gradient = 0;

  Report sum;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    const int slot = minibatch.slots[rows[i]];
    const int action = store.action(slot);
    const float weight = minibatch.weights[rows[i]];
    const auto td_loss = [&](float target, float coef) {
      const auto [loss, slope] = huber_loss(q(i, action) - target, units_.huber_delta);
      gradient(i, action) += coef * weight * slope * shares.td;
      return weight * loss;
    };
    sum.td += td_loss(work.targets[i], 1);
    if (options_.n_step_coef > 0)
      sum.n_step += td_loss(work.n_step_targets[i], *options_.n_step_coef);
    if (slot < store.demonstrations()) {
      sum.margin +=
          weight * margin_loss(row_of(q, i), work.now.masks.row<std::uint8_t>(i), action,
                               units_.margin, weight * shares.margin, row_of(gradient, i));
    }
    sum.q += q(i, action);
    minibatch.errors[rows[i]] = std::abs(q(i, action) - work.targets[i]);
  }
  return sum;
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
