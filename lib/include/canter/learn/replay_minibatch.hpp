#pragma once

#include <vector>

#include "canter/learn/context.hpp"
#include "canter/replay/hindsight.hpp"
#include "canter/replay/scenes.hpp"

namespace canter {

/// Transitions that were drawn from a store, each alone or in a sequence.
struct ReplayMinibatch {
  struct Sequence {
    int draw;     ///< its place among the slots
    int first;    ///< the slot that it starts at
    int burn_in;  ///< transitions from there that only warm the memory up
    int length;   ///< and those after them, which are trained on
  };

  /// Its slices count whole sequences, so they can be cut anywhere.
  static Index boundary(int /*group*/, Index place) { return place; }

  /// Sorts the `slots` by group, each in a sequence of at most this length if the policy has
  /// memory.
  void arrange(const NeuralPolicy& policy, int sequence_length, int burn_in, Rng& rng);
  std::span<const Sequence> part(int group, Slice slice) const {
    return std::span(sequences[group]).subspan(slice.first, slice.rows);
  }

  bool is_relabelled(int draw) const {
    return hindsight != nullptr && hindsight->is_relabelled(draw);
  }
  /// An action that was right for one goal need not be for another.
  bool imitates(int draw, int slot) const {
    return slot < imitable && store->is_imitated(slot) && !is_relabelled(draw);
  }
  /// Up to n steps from a slot of that draw, for the goal that it has.
  TransitionStore::Window window(int draw, int slot, int n) const {
    return is_relabelled(draw) ? hindsight->window(draw, n, gamma, rewards)
                               : store->window(slot, n, gamma, rewards);
  }

  const TransitionStore* store = nullptr;
  const Hindsight* hindsight = nullptr;
  const Scenes* scenes = nullptr;
  bool has_features = false;   ///< that store, in place of observations
  std::vector<int> slots;      ///< as the ReplayBuffer drew them
  std::vector<float> weights;  ///< likewise
  std::vector<float> errors;   ///< the size of each one's TD error, once it has been trained on
  std::vector<std::vector<Sequence>> sequences;  ///< by group
  std::vector<Slice> slices;                     ///< of those
  Index rows = 0;
  Index demonstration_rows = 0;
  int imitable = 0;  ///< the slots below this are imitated, where the store says so
  int longest_return = 1;
  float gamma = 1;
  RewardFilter rewards;    ///< its unit is a typical reward
  float output_scale = 1;  ///< the typical rewards in a network's output of 1
  Augmentation augmentation{};
  std::uint64_t seed = 0;  ///< for the noise of an update, which must be the same if it is repeated
};

/// One thread's way from a minibatch's slots to what one group's networks read. Goals in hindsight,
/// symmetries, shifts, frozen encoders and a central critic's context all end here.
class ReplayReader {
 public:
  ReplayReader(const LearnerContext& context, int group);

  /// Returns whether `blank()` has changed since the last minibatch.
  bool begin(const ReplayMinibatch& minibatch);
  /// For this minibatch's store.
  Samples blank() const { return Samples(policy_->networks(group_).form_with(encoded_)); }
  const Space& space() const { return raw_.space; }

  /// Encodes the observation of a slot, or the one that it led to.
  void write(Samples& samples, int row, int draw, int slot, bool is_next = false);
  /// As the policy samples it.
  void write_action(Samples& samples, int row, int draw, int slot);
  /// For a central critic: what the other agents did beside a slot.
  void write_other_actions(Samples& samples, int row, int slot) const;
  std::span<float> other_actions(Samples& samples, int row) const;
  /// Of the last `write`, for a central critic.
  const Scene& scene() const { return scene_; }

 private:
  void write_context(Samples& samples, int row, int slot, bool is_next);

  const NeuralPolicy* policy_;
  int group_;
  const ReplayMinibatch* minibatch_ = nullptr;
  Index encoded_ = 0;
  Observations raw_;  // one row
  Scene scene_;
  ImageShifter shifter_;
  RandomSymmetry symmetry_;
};

}  // namespace canter
