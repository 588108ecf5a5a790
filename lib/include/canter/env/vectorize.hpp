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
  CANTER_OPTIONS(CANTER_VECTORIZE_OPTIONS)
};

/// Steps environments in this process, and applies their time limit.
class EnvPool : public VecEnv {
 public:
  using Envs = std::vector<std::shared_ptr<MultiAgentEnv>>;

  explicit EnvPool(Envs envs, const VectorizeOptions& options = {})
      : VecEnv(joint_spec(envs, checked(options)), options.seed),
        envs_(std::move(envs)),
        pool_(std::make_shared<ThreadPool>(options.threads)),
        lengths_(envs_.size()),
        outcomes_(spec().rows()),
        done_(spec().rows()) {
    for (const auto& env : envs_) {
      if (options.max_steps) env->lift_time_limit();
    }
  }

  MultiAgentEnv& operator[](int env) { return *envs_.at(env); }

  void set_threads(int threads) { pool_ = std::make_shared<ThreadPool>(threads); }
  void share_threads(const std::shared_ptr<ThreadPool>& pool) override {
    if (pool && pool->size() == pool_->size()) pool_ = pool;
  }
  Tensor render(int env) const override { return envs_.at(env)->render(); }

 protected:
  void reset_envs(std::uint64_t seed, Batch& batch) override {
    pool_->for_each(spec().n_envs, [&](int /*thread*/, Index env) {
      envs_[env]->seed(Rng(seed, env)());
      start(static_cast<int>(env), batch);
    });
  }

  void step_envs(const Actions& actions, Batch& batch) override {
    const auto step = [&](int /*lane*/, Index env) {
      advance(static_cast<int>(env), actions, batch);
    };
    // Threads pay only for a step that is longer than handing it over, so now and then one is
    // timed.
    const bool is_timed = pool_->size() > 1 && batch.serial() % (Index{256} * pool_->size()) == 2;
    if (is_slow_ && !is_timed) return pool_->for_each(spec().n_envs, step);
    const auto began = is_timed ? Clock::now() : Clock::time_point();
    for (int env = 0; env < spec().n_envs; ++env) step(0, env);
    if (is_timed) is_slow_ = Clock::now() - began > std::chrono::microseconds(10);
  }

  bool persist_envs(const Archive& archive) override {
    for (Index i = 0; i < std::ssize(envs_); ++i) {
      if (!envs_[i]->persist(archive[i]["own"])) return false;
      archive[i]("rng", envs_[i]->rng());
      archive[i]("info", envs_[i]->info());
    }
    archive.counts("lengths", lengths_);
    archive("done", done_);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static EnvSpec joint_spec(const Envs& envs, const VectorizeOptions& options);

  void start(int env, Batch& batch) {
    envs_[env]->info().clear();
    envs_[env]->reset();
    lengths_[env] = 0;
    std::fill_n(done_.begin() + batch.row(env, 0), spec().n_agents(), 0);
    if (!request_actions(env, batch)) fail("no agent must act after environment {}'s reset", env);
  }

  void advance(int env, const Actions& actions, Batch& batch) {
    MultiAgentEnv& world = *envs_[env];
    const int agents = spec().n_agents();
    const int first = env * agents;
    const auto outcomes = std::span(outcomes_).subspan(first, agents);
    std::ranges::fill(outcomes, Outcome{});
    world.step(JointAction(actions, first), outcomes);
    if (!world.info().empty() || !batch.info(env).empty()) batch.info(env) = world.info();

    const bool out_of_time = ++lengths_[env] >= spec().max_steps && spec().max_steps > 0;
    bool any_ended = false;
    for (int agent = 0; agent < agents; ++agent) {
      const int row = first + agent;
      const bool live = batch.is_live(row);
      Outcome outcome = done_[row] == 0 ? outcomes[agent] : Outcome{};
      outcome.truncated |= out_of_time;
      if (outcome.ended()) done_[row] = 1;
      batch.report(row, live ? outcome : Outcome{.reward = outcome.reward});
      if (batch.ended(row)) {
        world.observe(agent, batch.write_final(row));
        any_ended = true;
      }
    }
    if (any_ended && spec().state) world.observe_state(batch.write_state(env, Moment::final));
    if (request_actions(env, batch)) return;
    batch.end_episode(env);
    start(env, batch);
  }

  /// Returns whether any agent is still in the episode.
  bool request_actions(int env, Batch& batch) {
    const MultiAgentEnv& world = *envs_[env];
    bool any_live = false;
    for (int agent = 0, agents = spec().n_agents(); agent < agents; ++agent) {
      const int row = env * agents + agent;
      if (done_[row] == 0 && world.must_act(agent)) world.observe(agent, batch.request_action(row));
      any_live |= batch.is_live(row);
    }
    if (any_live && spec().state) world.observe_state(batch.write_state(env));
    return any_live;
  }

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
