#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "canter/core/options.hpp"
#include "canter/core/thread_pool.hpp"
#include "canter/env/env.hpp"
#include "canter/env/vec_env.hpp"

namespace canter {

// clang-format off
#define CANTER_VECTORIZE_OPTIONS(option)                                                           \
  option(std::int64_t, seed, 0, at_least(0), "Seeds the environments.")                            \
  option(int, threads, 1, between(1, ThreadPool::max_threads),                                     \
         "Threads that step the environments. The results do not depend on it.")                   \
  option(std::optional<int>, max_steps, std::nullopt, at_least(0),                                 \
         "Truncates episodes at this length, in place of the environment's limit; 0 for none.")
// clang-format on

struct VectorizeOptions {
  CANTER_LAZY_OPTIONS(CANTER_VECTORIZE_OPTIONS)
};

/// Steps environments in this process, and applies their time limit.
class EnvPool : public VecEnv {
 public:
  using Envs = std::vector<std::shared_ptr<MultiAgentEnv>>;

  explicit EnvPool(Envs envs, const VectorizeOptions& options = {});

  MultiAgentEnv& operator[](int env) { return *envs_.at(env); }

  void set_threads(int threads) { pool_ = std::make_shared<ThreadPool>(threads); }
  void share_threads(const std::shared_ptr<ThreadPool>& pool) override {
    if (pool && pool->size() == pool_->size()) pool_ = pool;
  }
  Tensor render(int env) const override { return envs_.at(env)->render(); }

 protected:
  void reset_envs(std::uint64_t seed, Batch& batch) override;

  void step_envs(const Actions& actions, Batch& batch) override;

  bool persist_envs(const Archive& archive) override;

 private:
  using Clock = std::chrono::steady_clock;

  static EnvSpec joint_spec(const Envs& envs, const VectorizeOptions& options);

  void start(int env, Batch& batch);

  void advance(int env, const Actions& actions, Batch& batch);

  /// Returns whether any agent is still in the episode.
  bool request_actions(int env, Batch& batch);

  Envs envs_;
  std::shared_ptr<ThreadPool> pool_;
  bool is_slow_ = true;
  std::vector<std::int64_t> lengths_;
  std::vector<Outcome> outcomes_;
  std::vector<std::uint8_t> done_;
};

/// `n_envs` environments from a function that returns a pointer to a new one.
template <std::invocable Make>
EnvPool vectorize(int n_envs, const VectorizeOptions& options, Make make) {
  if (n_envs < 1 || n_envs > EnvSpec::max_rows) {
    fail("n_envs must be from 1 to {}, not {}", EnvSpec::max_rows, n_envs);
  }
  EnvPool::Envs envs(n_envs);
  std::ranges::generate(envs, std::move(make));
  return EnvPool(std::move(envs), options);
}

/// `n_envs` environments of one type, each constructed from `arguments`.
template <std::derived_from<MultiAgentEnv> E, class... Arguments>
EnvPool vectorize(int n_envs, const VectorizeOptions& options = {}, const Arguments&... arguments) {
  return vectorize(n_envs, options, [&] { return std::make_shared<E>(arguments...); });
}

}  // namespace canter
