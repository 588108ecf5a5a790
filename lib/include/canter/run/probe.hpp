#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "canter/env/policy.hpp"

namespace canter {

struct ProbeOptions {
  std::optional<int> agent{};  ///< whose observation it is; see `Probe::agent`
  bool deterministic = true;   ///< takes the likeliest action, not a sample
};

/// Asks a policy about observations that you have, with no environment:
///
///     Probe probe(ppo.policy(), envs.spec());
///     const int choice = probe.act([&](ObservationWriter out) { out.set(sensors); }).choice();
///
/// It has its own generator and memory, so it changes nothing in the policy, which must outlive it.
class Probe {
 public:
  /// Writes an observation and, unless every action is legal, its mask.
  using Write = std::function<void(ObservationWriter out)>;
  /// Likewise for each of many rows, which are asked for in order.
  using WriteRow = std::function<void(Index row, ObservationWriter out)>;

  /// What a central critic sees: the global state or, if the spec has none, the other agents.
  struct Context {
    Write state{};
    std::vector<Write> agents{};  ///< empty for one that is absent
  };

  Probe(Policy& policy, EnvSpec spec, std::uint64_t seed = 0);

  /// Of one environment.
  const EnvSpec& spec() const { return one_.batch.spec(); }
  /// The agent that was given. It may be left out where all would get the same answer.
  int agent(std::optional<int> given) const;

  /// It stays valid until the next call. A policy with memory remembers each agent's earlier calls.
  Action act(const Write& observation, const ProbeOptions& options = {});
  /// Tells `act` that a new episode begins.
  void reset_memory();

  /// As a built-in policy's, from the memory that `act` has, which they leave as it is.
  float value(const Write& observation, std::optional<int> agent, const Context& context);
  float value(const Write& observation, std::optional<int> agent = {}) {
    return value(observation, agent, Context());
  }
  std::vector<float> outputs(const Write& observation, std::optional<int> agent = {});

  /// An action for each row, as [rows, ...the space's shape]. Each starts from a blank memory.
  /// Rows are taken a few hundred at a time, so only the result grows with their number.
  Tensor act_batch(Index rows, const WriteRow& observations, const ProbeOptions& options = {});
  /// The same with memory that the caller keeps. `state` is empty at first, and then has a row for
  /// each, which is cleared where `episode_start` is not 0. Without memory it has no columns.
  Tensor predict(Index rows, const WriteRow& observations, Tensor& state,
                 std::span<const std::uint8_t> episode_start = {},
                 const ProbeOptions& options = {});
  /// How likely a built-in policy is to sample each Discrete action, as [rows, choices], from a
  /// blank memory. A Q policy's are epsilon-greedy.
  Tensor probabilities(Index rows, const WriteRow& observations, std::optional<int> agent = {});

 private:
  /// Environments in which only the agent that is asked about must act.
  struct Table {
    explicit Table(const EnvSpec& spec) : batch(spec), actions(spec) {}

    Batch batch;
    Actions actions;
    RowMemory memory;
  };
  /// Gets the number of the first of the caller's rows, and where they are in `many_`.
  using Visit = std::function<void(Index first, std::span<const int> rows)>;

  NeuralPolicy& built_in(std::string_view wanted) const;
  int show(const Write& observation, std::optional<int> given);
  void for_each_chunk(Index rows, const WriteRow& observations, int agent,
                      const std::function<bool(Index row)>& goes_on, const Visit& visit);
  Tensor decide(Index rows, const WriteRow& observations, const ProbeOptions& options,
                Tensor* state, std::span<const std::uint8_t> episode_start);

  Policy* policy_;
  Table one_;
  std::optional<Table> many_;
  Rng rng_;
  bool tells_agents_apart_ = true;
  bool has_central_critic_ = false;
};

}  // namespace canter
