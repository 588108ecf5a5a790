#include "canter/learn/critic_rows.hpp"

#include "canter/math/critic_losses.hpp"

namespace canter {
namespace {

ActorPass actor_for_targets(const Optimizers& optimizers, int group, int thread) {
  const GroupNetworks& networks = optimizers.context().policy->networks(group);
  Network* target = optimizers.target(group)->find("actor");
  return {networks.action, target != nullptr ? *target : *networks.networks[0], thread};
}

}  // namespace

CriticRows::CriticRows(const Optimizers& optimizers, int group, int thread)
    : policy_(optimizers.context().policy.get()),
      group_(group),
      reader_(optimizers.context(), group),
      now_(reader_.blank()),
      later_(now_),
      critics_(policy_->networks(group), policy_->networks(group), thread),
      targets_(policy_->networks(group), *optimizers.target(group), thread),
      next_actor_(actor_for_targets(optimizers, group, thread)) {
  if (!policy_->features().has_context() || Scenes::action_width(policy_->spec()) == 0) return;
  for (int other = 0; other < policy_->n_groups(); ++other) {
    Samples::Form form = policy_->networks(other).form;
    form.inputs.resize(policy_->networks(other).networks[0]->spec().inputs.size());
    others_.push_back(
        {.actor = actor_for_targets(optimizers, other, thread), .samples = Samples(form)});
  }
}

void CriticRows::forward(Minibatch& minibatch, Slice slice) {
  minibatch_ = &minibatch;
  drawn_ = minibatch.part(group_, slice);
  rng_ = Rng(minibatch.seed, 2 * std::uint64_t{1} * drawn_[0].draw);
  if (reader_.begin(minibatch)) now_ = later_ = reader_.blank();
  now_.resize(slice.rows);
  later_.resize(slice.rows);
  for (Others& others : others_) {
    others.samples.resize(0);
    others.parts.clear();
  }

  VectorView rewards = rewards_.vector(slice.rows);
  VectorView discounts = discounts_.vector(slice.rows);
  VectorView inner_discounts = inner_discounts_.vector(slice.rows);
  for (int row = 0; const auto& [draw, slot, burn_in, length] : drawn_) {
    reader_.write(now_, row, draw, slot);
    reader_.write_action(now_, row, draw, slot);
    reader_.write_other_actions(now_, row, slot);
    const TransitionStore::Window window = minibatch.window(draw, slot, minibatch.longest_return);
    rewards[row] = window.reward;
    discounts[row] = window.discount;
    inner_discounts[row] = window.inner_discounts;
    reader_.write(later_, row, draw, window.last, /*is_next=*/true);
    if (!others_.empty()) gather_others(row, window.last);
    ++row;
  }
  CriticPasses::set_ranges(now_.actions.matrix().rightCols(next_actor_.layout().n_ranges()), now_);
  critics_.forward(now_);
}

void CriticRows::gather_others(int row, int slot) {
  const Scenes& scenes = *minibatch_->scenes;
  const std::span<float> joint = reader_.other_actions(later_, row);
  std::ranges::fill(joint, 0.0F);
  for (int agent = 0; agent < policy_->spec().n_agents(); ++agent) {
    const auto seen = reader_.scene().observation(agent);
    if (!seen || agent == minibatch_->store->agent(slot) || scenes.is_foreign(slot, agent))
      continue;
    Others& others = others_[policy_->groups()[agent]];
    others.parts.push_back(scenes.part_of(joint, agent));
    others.samples.resize(std::ssize(others.parts));
    policy_->features().encode(agent, *seen, others.samples, others.samples.size() - 1);
  }
}

void CriticRows::write_next_actions(Others& others) {
  others.actor.write_actions(&rng_, others.samples.actions.matrix());
  for (Index i = 0; const std::span<float> part : others.parts)
    Scenes::write_action(others.actor.layout(), others.samples.actions.row<float>(i++), part);
}

MatrixView CriticRows::lowest_targets(int dropped) {
  CriticPasses::set_ranges(next_actor_.ranges(), later_);
  targets_.infer(later_);
  const Index each = targets_.atoms();
  const Index kept = each == 1 ? 1 : targets_.size() * (each - dropped);
  const MatrixView weights = next_actor_.option_weights();
  const std::span pooled(pooled_.reserve(targets_.size() * each), targets_.size() * each);
  MatrixView atoms = atoms_.matrix(size(), kept);
  atoms = 0;
  for (Index row = 0; row < size(); ++row) {
    for (Index option = 0; option < weights.cols(); ++option) {
      const float weight = weights(row, option) * minibatch_->output_scale;
      if (weight == 0) continue;
      for (Index critic = 0, i = 0; critic < targets_.size(); ++critic) {
        const float* own = &targets_.outputs(static_cast<int>(critic))(row, option * each);
        for (Index atom = 0; atom < each; ++atom) pooled[i++] = own[atom];
      }
      const ConstVectorView lowest = lowest_atoms(pooled, kept);
      for (Index atom = 0; atom < kept; ++atom) atoms(row, atom) += weight * lowest[atom];
    }
  }
  return atoms;
}

/// The output's scale is left out of the gradient, as in QRows.
CriticRows::Loss CriticRows::regress(MatrixIn targets) {
  const ActionLayout& layout = next_actor_.layout();
  const Index each = critics_.atoms();
  for (int critic = 0; critic < critics_.size(); ++critic) {
    critics_.outputs(critic) *= minibatch_->output_scale;
    critics_.gradients(critic) = 0;
  }
  const float per_branch = 1 / static_cast<float>(std::max<Index>(1, layout.n_choices()));
  const float per_value = per_branch / static_cast<float>(critics_.size());
  const float per_row = 1 / static_cast<float>(minibatch_->rows);
  taken_.assign(std::max<Index>(1, layout.n_choices()), 0);

  Loss sum;
  for (Index row = 0; row < size(); ++row) {
    for (const ActionLayout::Part& part : layout.parts()) {
      if (part.is_choice())
        taken_[part.column] =
            part.output + static_cast<Index>(now_.actions.matrix()(row, part.column));
    }
    const int draw = drawn_[row].draw;
    const float importance = minibatch_->weights[draw] * per_branch;
    const float y = each == 1 ? targets(row, 0) : targets.row(row).mean();
    for (int critic = 0; critic < critics_.size(); ++critic) {
      for (const Index option : taken_) {
        const VectorView atoms(&critics_.outputs(critic)(row, option * each), each);
        VectorView gradient(&critics_.gradients(critic)(row, option * each), each);
        const float q = each == 1 ? atoms[0] : atoms.mean();
        if (each == 1) gradient[0] = importance * per_row * (q - y);
        sum.loss +=
            importance * (each == 1 ? (q - y) * (q - y) / 2
                                    : quantile_huber_loss(atoms, targets.row(row).transpose(),
                                                          importance * per_row, gradient));
        sum.q += per_value * q;
        sum.magnitude += per_value * std::abs(q);
        minibatch_->errors[draw] += per_value * std::abs(q - y);
      }
    }
  }
  return sum;
}

}  // namespace canter
