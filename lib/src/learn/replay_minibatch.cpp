#include "canter/learn/replay_minibatch.hpp"

#include "canter/learn/frozen_features.hpp"

namespace canter {
namespace {

/// The slot takes a random place in it, so that an episode's ends are trained on as often as the
/// rest.
void stretch(ReplayMinibatch::Sequence& sequence, const TransitionStore& store, int length,
             int burn_in, Rng& rng) {
  const int slot = sequence.first;
  const int before = rng.below(length);
  for (int i = 0; i < before + burn_in && store.previous(sequence.first) >= 0; ++i) {
    sequence.first = store.previous(sequence.first);
    ++(i < before ? sequence.length : sequence.burn_in);
  }
  for (int i = before + 1, last = slot; i < length && (last = store.next(last)) >= 0; ++i)
    ++sequence.length;
}

}  // namespace

void ReplayMinibatch::arrange(const NeuralPolicy& policy, int sequence_length, int burn_in,
                              Rng& rng) {
  const bool has_memory = policy.networks(0).form.memory > 0;
  sequences.resize(policy.n_groups());
  for (auto& of_group : sequences) of_group.clear();
  rows = demonstration_rows = 0;
  for (int draw = 0; draw < std::ssize(slots); ++draw) {
    Sequence& sequence = sequences[policy.groups()[store->agent(slots[draw])]].emplace_back(
        Sequence{.draw = draw, .first = slots[draw], .burn_in = 0, .length = 1});
    if (has_memory) stretch(sequence, *store, sequence_length, burn_in, rng);
    rows += sequence.length;
    for (int i = -sequence.burn_in, at = sequence.first; imitable > 0 && i < sequence.length;
         ++i, at = store->next(at))
      demonstration_rows += i >= 0 && imitates(draw, at) ? 1 : 0;
  }
  slices.clear();
  for (const auto& of_group : sequences)
    slices.push_back({.first = 0, .rows = std::ssize(of_group)});
}

ReplayReader::ReplayReader(const LearnerContext& context, int group)
    : policy_(context.policy.get()),
      group_(group),
      raw_(policy_->spec().agents[policy_->first_agent_of(group)].observation, 1,
           policy_->networks(group).form.mask),
      symmetry_(*policy_, group) {}

bool ReplayReader::begin(const ReplayMinibatch& minibatch) {
  if (minibatch.scenes != nullptr && minibatch_ == nullptr) scene_ = minibatch.scenes->blank();
  minibatch_ = &minibatch;
  const Index encoded = minibatch.has_features ? policy_->networks(group_).frozen_width() : 0;
  if (std::exchange(encoded_, encoded) == encoded) return false;
  raw_ = {encoded > 0 ? FrozenFeatures::space(encoded)
                      : policy_->spec().agents[policy_->first_agent_of(group_)].observation,
          1, raw_.masks.width()};
  return true;
}

void ReplayReader::write(Samples& samples, int row, int draw, int slot, bool is_next) {
  const TransitionStore& store = *minibatch_->store;
  const int agent = store.agent(slot);
  is_next ? store.read_next(slot, {raw_, 0}) : store.read(slot, {raw_, 0});
  if (minibatch_->is_relabelled(draw)) minibatch_->hindsight->write_goal(draw, agent, {raw_, 0});
  const Augmentation& augmentation = minibatch_->augmentation;
  if (augmentation.symmetries && symmetry_.draw(augmentation, draw)) {
    symmetry_.move_observation({raw_, 0});
    symmetry_.move_mask(raw_.masks.row<std::uint8_t>(0));
  }
  policy_->features().encode(agent, {raw_, 0}, samples, row);
  if (encoded_ > 0) samples.encoded.matrix().row(row) = raw_.arrays[0].matrix();
  if (minibatch_->scenes != nullptr) write_context(samples, row, slot, is_next);
  if (augmentation.shift == 0) return;
  // A sequence moves as one, and a lone transition's two ends apart.
  shifter_(augmentation, 2 * draw + (is_next && samples.memory.width() == 0 ? 1 : 0),
           policy_->networks(group_).form, samples, row);
}

void ReplayReader::write_context(Samples& samples, int row, int slot, bool is_next) {
  const Features& features = policy_->features();
  minibatch_->scenes->read(slot, is_next, scene_);
  const std::span<float> context =
      features.context_in(samples, minibatch_->store->agent(slot), row);
  if (scene_.state) return features.encode_state({*scene_.state, 0}, context);
  features.encode_everyone([&](int agent) { return scene_.observation(agent); }, context);
}

void ReplayReader::write_action(Samples& samples, int row, int draw, int slot) {
  const auto action = samples.actions.row<float>(row);
  std::copy_n(minibatch_->store->actions(slot).begin(), action.size(), action.begin());
  if (minibatch_->augmentation.symmetries && symmetry_.draw(minibatch_->augmentation, draw))
    symmetry_.move_action(action);
}

std::span<float> ReplayReader::other_actions(Samples& samples, int row) const {
  const bool has_ranges = policy_->networks(group_).action.n_ranges() > 0;
  return samples.inputs[samples.inputs.size() - (has_ranges ? 2 : 1)].row<float>(row);
}

void ReplayReader::write_other_actions(Samples& samples, int row, int slot) const {
  if (scene_.agents.empty()) return;
  const Scenes& scenes = *minibatch_->scenes;
  const std::span<float> joint = other_actions(samples, row);
  std::ranges::copy(scenes.joint_action(slot), joint.begin());
  std::ranges::fill(scenes.part_of(joint, minibatch_->store->agent(slot)), 0.0F);
}

}  // namespace canter
