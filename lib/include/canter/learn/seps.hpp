#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "canter/env/action_scale.hpp"
#include "canter/env/actions.hpp"
#include "canter/learn/agent_embedder.hpp"
#include "canter/policy/encoder.hpp"
#include "canter/replay/collector.hpp"
#include "canter/replay/reservoir.hpp"

namespace canter {

struct Grouping {
  std::vector<int> labels;  ///< agents with equal labels share networks
  Tensor embeddings;        ///< a row for each agent; zeros for one that had no other to compare
};

/// Selective parameter sharing (Christianos et al. 2021), for any learner: it watches transitions
/// for a while, embeds each agent by its dynamics and rewards, and clusters the embeddings.
class SelectiveSharing {
 public:
  SelectiveSharing(const EnvSpec& spec, const SepsOptions& options);

  void set_options(const SepsOptions& options) { options_ = options; }

  /// Whether transitions are wanted at this count of steps.
  bool is_gathering(std::int64_t steps) const { return start_ != never && steps >= start_; }
  bool is_due(std::int64_t steps) const {
    return is_gathering(steps) && steps - start_ >= options_.sharing_warmup;
  }
  /// Whether a grouping is still to come that has any agents to tell apart.
  bool is_pending() const { return start_ != never && std::ssize(blocks_) < n_agents_; }
  /// Starts the schedule of a new run, whose policy may have its groups already.
  void restart(bool grouped);

  /// Call these two at each step while it is gathering.
  void record_actions(const Batch& batch, std::span<const int> rows, const Actions& actions);
  void record_step(const Batch& batch, Rng& rng);

  /// Groups the agents by what was gathered, forgets that, and schedules any repeat.
  Grouping group(std::int64_t steps, Rng& rng, const std::function<void()>& heartbeat = {});

  void persist(const Archive& archive);

 private:
  static constexpr std::int64_t never = -1;

  /// The agents with one pair of spaces.
  struct Block {
    std::vector<int> agents;
    Encoder encoder;
    ActionScale action_scale;
    SepsColumns columns;
    Tensor open;  ///< each row's observation and action, until its transition closes
    Reservoir transitions;
  };

  void forget();
  Grouping group_block(const Block& block, Rng& rng, const std::function<void()>& heartbeat) const;

  SepsOptions options_;
  std::vector<Block> blocks_;
  int n_agents_;
  Collector collector_;
  std::vector<int> folds_;  // of each environment's episode
  std::int64_t episodes_ = 0;
  std::int64_t start_;
  std::vector<double> first_reward_;  // once there has been one. It is taken from the rest
};

}  // namespace canter
