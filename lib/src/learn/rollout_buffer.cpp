#include "canter/learn/rollout_buffer.hpp"

namespace canter {

RolloutBuffer::RolloutBuffer(ActorCritic& policy, ThreadPool& pool, int steps,
                             bool keeps_observations, bool keeps_features)
    : policy_(&policy),
      collector_(policy.spec().rows()),
      unlinked_(policy.spec().rows(), Collector::closed),
      acting_(policy.n_groups()),
      microbatches_(policy, pool),
      passes_(policy, pool, [&](int group, int thread) {
        return ActorCriticPass(policy.networks(group), thread);
      }) {
  const EnvSpec& spec = policy.spec();
  if (keeps_features && FrozenFeatures::suit(policy)) frozen_.emplace(policy);
  for (int row = 0; row < spec.rows(); ++row) {
    group_of_row_.push_back(policy.groups()[row % spec.n_agents()]);
    memory_.at(row, policy.networks(group_of_row_[row]).form.memory);  // before threads share it
  }
  for (int group = 0; group < policy.n_groups(); ++group) {
    const GroupNetworks& networks = policy.networks(group);
    const Samples::Form form = networks.form_with(frozen_ ? networks.frozen_width() : 0);
    Rollout& rollout = rollouts_.emplace_back(form);
    rollout.samples.device.rows = networks.device_rows();
    bootstraps_.emplace_back(form);
    if (keeps_observations)
      rollout.samples.observations.emplace(spec.agents[policy.first_agent_of(group)].observation, 0,
                                           0);
    const Index agents = spec.turn_based ? 1 : std::ranges::count(policy.groups(), group);
    rollout.reserve((Index{steps} + 2) * spec.n_envs * agents);
  }
}

template <class Visit>
void RolloutBuffer::for_each_held(Visit visit) {
  for (const std::span<int> slots : {collector_.slots(), std::span(unlinked_)}) {
    for (int row = 0; row < std::ssize(slots); ++row) {
      if (slots[row] != Collector::closed) visit(row, slots[row]);
    }
  }
}

void RolloutBuffer::act(const Batch& batch, std::span<const int> rows, Rng& rng, Actions& actions,
                        const Behavior* behavior) {
  if (frozen_) frozen_->act(batch, rows);
  for (Acting& group : acting_) group.rows.clear();
  for (const int row : rows) acting_[group_of_row_[row]].rows.push_back(row);
  microbatches_.clear();
  for (int group = 0; auto& [its_rows, first] : acting_) {
    first = rollouts_[group].append(std::ssize(its_rows));
    if (behavior != nullptr) rollouts_[group].make_off_policy();
    microbatches_.add(group++, {.first = first, .rows = std::ssize(its_rows)});
  }

  const std::uint64_t seed = rng();
  microbatches_.run([&](int thread, const Microbatches::Part& part) {
    const Acting& group = acting_[part.group];
    Samples& samples = rollouts_[part.group].samples;
    const auto first = static_cast<int>(part.slice.first);
    const auto mine = std::span(group.rows).subspan(first - group.first, part.slice.rows);
    for (int slot = first; const int row : mine) encode(batch, row, Moment::current, slot++);
    samples.upload(first + part.slice.rows);
    Rng stream(seed, mine[0]);
    ActorCriticPass& pass = passes_(part.group, thread);
    behavior != nullptr ? take_behavior(*behavior, mine, part.slice, pass)
                        : pass.act(samples, part.slice, stream);
    if (pass.values_each_step()) pass.predict_values(samples, part.slice, /*after_actor=*/true);
    for (int slot = first; const int row : mine) {
      if (const Index size = samples.memory.width(); size > 0)
        pass.remember(slot - first, memory_.at(row, size));
      policy_->action_scale(batch.layout()[row].agent)
          .set_action(samples.actions.row<float>(slot), actions, row);
      link_to(batch, row, slot);
      collector_.open(row, slot++);
    }
  });
}

/// The log-probabilities are this policy's, so that PPO clips around it, and not around the older
/// one that acted (Hilton et al. 2022).
void RolloutBuffer::take_behavior(const Behavior& behavior, std::span<const int> rows, Slice slice,
                                  ActorCriticPass& pass) {
  Rollout& rollout = rollout_of(rows[0]);
  Samples& samples = rollout.samples;
  for (Index slot = slice.first; const int row : rows) {
    std::ranges::copy(behavior.samples.row<float>(row).first(samples.actions.width()),
                      samples.actions.row<float>(slot++).begin());
  }
  pass.evaluate_actions(samples, slice);
  for (auto slot = static_cast<int>(slice.first); const int row : rows) {
    rollout.set_ratio(slot, std::exp(samples.log_probs.vector()[slot] - behavior.log_probs[row]));
    ++slot;
  }
}

void RolloutBuffer::observe(const Batch& batch) {
  if (frozen_) frozen_->observe(batch, [&](int row) { return collector_.is_open(row); });
  collector_.collect(batch, [&](const Transition& transition) {
    const auto& [row, slot, reward, ending] = transition;
    Rollout& rollout = rollout_of(row);
    rollout.set_reward(slot, collector_.exact_reward(transition));
    if (ending == Ending::acts_again) unlinked_[row] = slot;
    if (ending == Ending::terminated) rollout.set_next(slot, link::terminal);
    if (ending == Ending::truncated) rollout.set_next(slot, bootstrap(batch, row, Moment::final));
  });
}

void RolloutBuffer::cut(const Batch& batch, bool whole_episodes) {
  for (int row = 0; row < batch.rows() && !whole_episodes; ++row) {
    if (unlinked_[row] == Collector::closed || !batch.must_act(row)) continue;
    policy_->features().check(batch, {&row, 1});
    link_to(batch, row, bootstrap(batch, row, Moment::current));
  }
  for_each_held([&](int row, int& slot) { rollout_of(row).hold(slot); });
  for (Rollout& rollout : rollouts_) {
    rollout.cut(whole_episodes);
    rollout.samples.upload(rollout.size());
  }
}

void RolloutBuffer::predict_values(const std::function<void()>& heartbeat) {
  microbatches_.clear();
  for (int group = 0; group < std::ssize(rollouts_); ++group) {
    passes_(group, 0).values_each_step() ? predict_bootstrap_values(group)
                                         : microbatches_.add(group, rollouts_[group].samples.all());
  }
  microbatches_.run(
      [&](int thread, const Microbatches::Part& part) {
        passes_(part.group, thread).predict_values(rollouts_[part.group].samples, part.slice);
      },
      heartbeat);
}

void RolloutBuffer::predict_last_values() {
  for (int group = 0; Rollout& rollout : rollouts_) {
    VectorView values = rollout.samples.values.vector();
    for (const int slot : rollout.ready()) values[slot] = 0;
    predict_bootstrap_values(group++);
  }
}

/// Those entries were never acted on, so they got no value when the others did.
void RolloutBuffer::predict_bootstrap_values(int group) {
  Samples& samples = rollouts_[group].samples;
  std::vector<int>& slots = acting_[group].rows;
  slots.clear();
  for (int slot = 0; slot < samples.size(); ++slot) {
    if (rollouts_[group].next(slot) == link::none) slots.push_back(slot);
  }
  if (slots.empty()) return;
  Samples& chosen = bootstraps_[group];
  chosen.gather(samples, slots);
  passes_(group, 0).predict_values(chosen, chosen.all());
  for (Index i = 0; const int slot : slots)
    samples.values.vector()[slot] = chosen.values.vector()[i++];
}

void RolloutBuffer::carry_over() {
  for (Rollout& rollout : rollouts_) rollout.carry_over();
  for_each_held([&](int row, int& slot) { slot = rollout_of(row).moved(slot); });
}

void RolloutBuffer::adopt(std::span<const Trajectory> trajectories,
                          const std::function<void()>& heartbeat) {
  for (const Trajectory& trajectory : trajectories) {
    Rollout& rollout = rollouts_[policy_->groups()[trajectory.agent]];
    const int first = rollout.append(trajectory.steps() + (trajectory.terminated ? 0 : 1));
    if (frozen_) {
      const Index count = rollout.size() - first;
      rollout.samples.encoded.matrix(first, count) =
          frozen_->encoded(trajectory, heartbeat).observations.arrays[0].matrix(0, count);
    }
    policy_->evaluate_actions(trajectory, rollout.samples, first, heartbeat);
    const float log_volume = policy_->action_scale(trajectory.agent).log_volume();
    for (int step = 0, slot = first; step < trajectory.steps(); ++step, ++slot) {
      rollout.set_reward(slot, trajectory.reward(step));
      rollout.set_next(slot, slot + 1 < rollout.size() ? slot + 1 : link::terminal);
      if (!trajectory.log_probs.empty())
        rollout.samples.log_probs.vector()[slot] = trajectory.log_probs[step] + log_volume;
    }
  }
  for (Rollout& rollout : rollouts_) rollout.cut(false);
}

void RolloutBuffer::encode(const Batch& batch, int row, Moment moment, int slot) {
  Samples& samples = rollout_of(row).samples;
  policy_->features().encode(batch, row, moment, samples, slot);
  policy_->features().encode_context(batch, row, moment, samples, slot);
  if (frozen_) samples.encoded.matrix().row(slot) = (*frozen_)(row, moment).values().transpose();
  if (const Index size = samples.memory.width(); size > 0) {
    // A final observation belongs to the old episode, though the row has begun a new one.
    const auto memory =
        moment == Moment::final ? memory_.at(row, size) : memory_.recall(batch, row, size);
    std::ranges::copy(memory, samples.memory.row<float>(slot).begin());
  }
}

int RolloutBuffer::bootstrap(const Batch& batch, int row, Moment moment) {
  const int slot = rollout_of(row).append(1);
  encode(batch, row, moment, slot);
  return slot;
}

void RolloutBuffer::link_to(const Batch& batch, int row, int next) {
  const int previous = std::exchange(unlinked_[row], Collector::closed);
  if (previous != Collector::closed && !batch.is_first(row))
    rollout_of(row).set_next(previous, next);
}

void RolloutBuffer::persist(const Archive& archive) {
  for (int group = 0; Rollout& rollout : rollouts_) {
    rollout.persist(archive["groups"][group]);
    const ActionScale& scale = policy_->action_scale(policy_->first_agent_of(group++));
    for (int slot = 0; slot < rollout.size(); ++slot)
      archive.check(scale.is_sample(rollout.samples.actions.row<float>(slot)), "groups");
  }
  archive("collector", collector_);
  archive("memory", memory_);
  if (frozen_) archive("features", *frozen_);
  archive("unlinked", unlinked_);
  for_each_held([&](int row, int& slot) {
    archive.check(slot >= 0 && slot < rollout_of(row).size(), "collector");
  });
}

}  // namespace canter
