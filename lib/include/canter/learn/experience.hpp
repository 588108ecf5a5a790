#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "canter/learn/pieces.hpp"
#include "canter/policy/actor_critic.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/rollout.hpp"
#include "canter/replay/trajectory.hpp"

namespace canter {

/// Plays an actor-critic policy, and keeps what happened as a rollout for each of its groups.
class Experience {
 public:
  /// `steps` is how long a rollout is expected to be. The policy and the pool must outlive this.
  Experience(ActorCritic& policy, ThreadPool& pool, int steps)
      : policy_(&policy),
        collector_(policy.spec().rows()),
        unlinked_(policy.spec().rows(), Collector::closed),
        pieces_(policy, pool),
        passes_(policy, pool, [&](int group, int thread) {
          return ActorCriticPass(policy.networks(group), thread);
        }) {
    const EnvSpec& spec = policy.spec();
    for (int row = 0; row < spec.rows(); ++row) {
      group_of_row_.push_back(policy.groups()[row % spec.n_agents()]);
      memory_.at(row, policy.networks(group_of_row_[row]).form.memory);  // before threads share it
    }
    for (int g = 0; g < policy.n_groups(); ++g) {
      Group& group = groups_.emplace_back(Group{.rollout = Rollout(policy.networks(g).form),
                                                .lenders = Samples(policy.networks(g).form)});
      const Index agents = spec.turn_based ? 1 : std::ranges::count(policy.groups(), g);
      group.rollout.reserve((Index{steps} + 2) * spec.n_envs * agents);
    }
  }

  bool is_open(int row) { return collector_.slots()[row] != Collector::closed; }
  Rollout& rollout(int group) { return groups_[group].rollout; }
  template <class Visit>
  void for_each_rollout(Visit visit) {
    for (Group& group : groups_) visit(group.rollout);
  }

  /// Samples an action for each of `rows`, and opens its transition.
  void act(const Batch& batch, std::span<const int> rows, Rng& rng, Actions& actions,
           const Occasion& occasion = {}, Communicator* ranks = nullptr) {
    Features& features = policy_->features();
    features.check(batch, rows);
    features.track(batch, rows, occasion, ranks);

    for (Group& group : groups_) group.rows.clear();
    for (const int row : rows) groups_[group_of_row_[row]].rows.push_back(row);
    pieces_.clear();
    for (int g = 0; g < std::ssize(groups_); ++g) {
      Group& group = groups_[g];
      group.first = group.rollout.append(std::ssize(group.rows));
      pieces_.add(g, {.first = group.first, .rows = std::ssize(group.rows)});
    }

    const std::uint64_t seed = rng();
    pieces_.run([&](int thread, const Pieces::Piece& piece) {
      Group& group = groups_[piece.group];
      Samples& samples = group.rollout.samples;
      const auto first = static_cast<int>(piece.slice.first);
      const auto mine = std::span(group.rows).subspan(first - group.first, piece.slice.rows);
      for (int slot = first; const int row : mine) encode(batch, row, Moment::current, slot++);
      Rng stream(seed, mine[0]);
      ActorCriticPass& pass = passes_(piece.group, thread);
      pass.decide(samples, piece.slice, &stream);
      if (pass.appraises_at_once()) pass.appraise_decided(samples, piece.slice);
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

  /// Closes the transitions that this step ends, and returns what they earned.
  std::span<const Earning> observe(const Batch& batch) {
    collector_.collect(batch, [&](const Transition& transition) {
      const auto& [row, slot, reward, ending] = transition;
      Rollout& rollout = rollout_of(row);
      rollout.set_reward(slot, collector_.exact_reward(transition));
      if (ending == Ending::acts_again) unlinked_[row] = slot;
      if (ending == Ending::terminated) rollout.set_next(slot, link::terminal);
      if (ending == Ending::truncated) rollout.set_next(slot, bootstrap(batch, row, Moment::final));
    });
    return collector_.earnings();
  }

  /// Ends the rollouts at `batch`, the last one observed. A transition that
  /// is still open is held for the next rollout; with `whole_episodes`, so is its whole episode.
  void cut(const Batch& batch, bool whole_episodes) {
    for (int row = 0; row < batch.rows() && !whole_episodes; ++row) {
      if (unlinked_[row] == Collector::closed || !batch.must_act(row)) continue;
      policy_->features().check(batch, {&row, 1});
      link_to(batch, row, bootstrap(batch, row, Moment::current));
    }
    for_each_held([&](int row, int& slot) { rollout_of(row).hold(slot); });
    for (Group& group : groups_) group.rollout.cut(whole_episodes);
  }

  /// Values every entry, after `cut`. If the heartbeat throws, it can be called again.
  void appraise(const std::function<void()>& heartbeat = {}) {
    pieces_.clear();
    for (int g = 0; g < std::ssize(groups_); ++g) {
      if (passes_(g, 0).appraises_at_once()) {
        appraise_lenders(groups_[g], passes_(g, 0));
      } else {
        pieces_.add(g, {.first = 0, .rows = rollout(g).size()});
      }
    }
    pieces_.run(
        [&](int thread, const Pieces::Piece& piece) {
          passes_(piece.group, thread).appraise(rollout(piece.group).samples, piece.slice);
        },
        heartbeat);
  }

  /// In place of playing: takes in trajectories that have passed `check_trajectories`, and ends the
  /// rollouts. Where they have no log-probabilities, this policy is taken to have played them.
  void adopt(std::span<const Trajectory> trajectories, const std::function<void()>& heartbeat) {
    for (const Trajectory& trajectory : trajectories) adopt(trajectory, heartbeat);
    for (Group& group : groups_) group.rollout.cut(false);
  }

  /// Starts the next rollouts with what `cut` held back.
  void carry_over() {
    for (Group& group : groups_) group.rollout.carry_over();
    for_each_held([&](int row, int& slot) { slot = rollout_of(row).moved(slot); });
  }

  void persist(const Archive& archive) {
    for (int g = 0; g < std::ssize(groups_); ++g) {
      archive["rollouts"](std::to_string(g), rollout(g));
      const auto counts = policy_->networks(g).action.counts();
      for (Index k = 0; k < std::ssize(counts); ++k) {
        const auto chosen = rollout(g).samples.actions.matrix().col(k);
        archive.check((chosen >= 0 && chosen < static_cast<float>(counts[k])).all(), "rollouts");
      }
    }
    archive("collector", collector_);
    archive("memory", memory_);
    archive("unlinked", unlinked_);
    for_each_held([&](int row, int& slot) {
      archive.check(slot >= 0 && slot < rollout_of(row).size(), "collector");
    });
  }

 private:
  struct Group {
    Rollout rollout;
    Samples lenders;  // a workspace

    std::vector<int> rows{};  // that act in this step
    int first = 0;            // the slot of the first of them
  };

  Rollout& rollout_of(int row) { return rollout(group_of_row_[row]); }

  void encode(const Batch& batch, int row, Moment moment, int slot) {
    Samples& samples = rollout_of(row).samples;
    policy_->features().encode(batch, row, moment, samples, slot);
    policy_->features().encode_context(batch, row, moment, samples, slot);
    if (const Index size = samples.memory.width(); size > 0) {
      // A final observation belongs to the old episode, though the row has begun a new one.
      const auto memory =
          moment == Moment::final ? memory_.at(row, size) : memory_.recall(batch, row, size);
      std::ranges::copy(memory, samples.memory.row<float>(slot).begin());
    }
  }

  /// Those that only lend their value were not appraised when the others were.
  static void appraise_lenders(Group& group, ActorCriticPass& pass) {
    Samples& samples = group.rollout.samples;
    group.rows.clear();
    for (int slot = 0; slot < samples.size(); ++slot) {
      if (group.rollout.next(slot) == link::none) group.rows.push_back(slot);
    }
    if (group.rows.empty()) return;
    group.lenders.gather(samples, group.rows);
    pass.appraise(group.lenders, {.first = 0, .rows = group.lenders.size()});
    samples.values.vector()(group.rows) = group.lenders.values.vector();
  }

  void adopt(const Trajectory& trajectory, const std::function<void()>& heartbeat) {
    Rollout& target = rollout(policy_->groups()[trajectory.agent]);
    Samples& samples = target.samples;
    const int first = target.append(trajectory.steps() + (trajectory.terminated ? 0 : 1));
    policy_->review(trajectory, samples, first, heartbeat);
    const float log_volume = policy_->action_scale(trajectory.agent).log_volume();
    for (int step = 0, slot = first; step < trajectory.steps(); ++step, ++slot) {
      target.set_reward(slot, trajectory.reward(step));
      target.set_next(slot, slot + 1 < target.size() ? slot + 1 : link::terminal);
      if (!trajectory.log_probs.empty())
        samples.log_probs.vector()[slot] = trajectory.log_probs[step] + log_volume;
    }
  }

  /// Adds an entry whose only use is its value.
  int bootstrap(const Batch& batch, int row, Moment moment) {
    const int slot = rollout_of(row).append(1);
    encode(batch, row, moment, slot);
    return slot;
  }

  void link_to(const Batch& batch, int row, int next) {
    const int previous = std::exchange(unlinked_[row], Collector::closed);
    if (previous != Collector::closed && !batch.is_first(row))
      rollout_of(row).set_next(previous, next);
  }

  template <class Visit>
  void for_each_held(Visit visit) {
    for (const std::span<int> slots : {collector_.slots(), std::span(unlinked_)}) {
      for (int row = 0; row < std::ssize(slots); ++row) {
        if (slots[row] != Collector::closed) visit(row, slots[row]);
      }
    }
  }

  ActorCritic* policy_;
  Collector collector_;
  std::vector<int> unlinked_;  // each row's closed transition, until its next entry is made
  std::vector<int> group_of_row_;
  std::vector<Group> groups_;
  RowMemory memory_;
  Pieces pieces_;
  Workspaces<ActorCriticPass> passes_;
};

}  // namespace canter
