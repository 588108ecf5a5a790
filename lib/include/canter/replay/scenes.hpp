#pragma once

#include <optional>
#include <vector>

#include "canter/replay/transition_store.hpp"

namespace canter {

/// All that a central critic may read of an environment at one moment.
struct Scene {
  std::optional<Observation> observation(int agent) const {
    return is_present[agent] != 0 ? std::optional(Observation(agents[agent], 0)) : std::nullopt;
  }

  std::vector<std::uint8_t> is_present;
  std::vector<Observations> agents;  ///< a row each, if several move at once
  std::optional<Observations> state;
};

/// For each slot of a TransitionStore: the scene that it began in, what every agent did there, and
/// the scene that it led to. Agents that share a scene share one copy of it.
class Scenes {
 public:
  /// Of a joint action, which has each agent's in turn, laid out as an actor's outputs: one-hot
  /// choices, and then ranges. It is 0 unless several agents move at once.
  static Index action_width(const EnvSpec& spec);

  /// Refuses a capacity that the machine's memory cannot hold.
  Scenes(const EnvSpec& spec, int capacity);

  /// One to read into.
  const Scene& blank() const { return scene_; }
  void read(int slot, bool is_next, Scene& scene) const {
    unpack(scenes_[keys_.row<int>(slot)[is_next ? next_scene : scene_key]], scene);
  }
  /// With zeros for an agent that did not act, or that `is_foreign`.
  std::span<const float> joint_action(int slot) const { return record(slot).first(starts_.back()); }
  /// Whether another policy played the agent, which makes it a part of the environment.
  bool is_foreign(int slot, int agent) const { return record(slot)[starts_.back() + agent] != 0; }
  /// Where an agent's action lies in a joint one.
  std::span<float> part_of(std::span<float> joint, int agent) const {
    return joint.subspan(starts_[agent], starts_[agent + 1] - starts_[agent]);
  }
  static void write_action(const ActionLayout& layout, std::span<const float> sampled,
                           std::span<float> part);

  /// Follows the store's `act`.
  void act(const Batch& batch, std::span<const int> rows, const Actions& actions,
           const TransitionStore& store);
  /// Before the store's `observe`, and after it.
  void check(const Batch& batch, const Collector& collector) const;
  void observe(const Batch& batch, std::span<const Earning> closed, const TransitionStore& store);

  /// It is loaded into one that is new, after the store.
  void persist(const Archive& archive, TransitionStore& store);

 private:
  enum Key : std::uint8_t { scene_key, action_key, next_scene };

  std::span<const float> record(int slot) const {
    return {reinterpret_cast<const float*>(actions_[keys_.row<int>(slot)[action_key]].data()),
            record_.size()};
  }
  FramePool& pool_of(Index key) { return key == action_key ? actions_ : scenes_; }
  static void unpack(std::span<const std::byte> bytes, Scene& scene);
  /// The frame that `latest_` now holds for the environment.
  int capture(const Batch& batch, int env, Moment moment);
  void release(std::span<int> keys);
  bool adopt(Tensor& keys);

  Scene scene_;
  std::vector<Index> starts_;  // of each agent's action, and then the end
  std::vector<float> record_;  // a joint action, and then a flag for each agent that is foreign
  std::vector<float> sampled_;
  std::vector<std::byte> packed_;
  FramePool scenes_;
  FramePool actions_;
  Tensor keys_;              // by slot
  Tensor open_;              // by row: the first two keys of its open transition, or -1
  std::vector<int> latest_;  // by environment
};

}  // namespace canter
