#include "canter/env/vectorize.hpp"

#include <set>

namespace canter {

EnvSpec EnvPool::joint_spec(const Envs& envs, const VectorizeOptions& options) {
  if (envs.empty() || std::ranges::count(envs, nullptr) > 0) fail("an environment is missing");
  if (std::set(envs.begin(), envs.end()).size() < envs.size()) {
    fail("the same environment was given twice: each must be a new one");
  }
  EnvSpec spec = envs[0]->spec();
  for (std::size_t i = 1; i < envs.size(); ++i) {
    const EnvSpec& other = envs[i]->spec();
    if (!std::ranges::equal(spec.agents, other.agents, &AgentSpec::has_spaces_of) ||
        spec.state != other.state || spec.masked != other.masked ||
        spec.max_steps != other.max_steps) {
      fail("environment {} differs from the first in its spaces, masks or time limit", i);
    }
  }
  spec.n_envs = static_cast<int>(envs.size());
  spec.max_steps = options.max_steps.value_or(spec.max_steps);
  return spec;
}

EnvPool::EnvPool(Envs envs, const VectorizeOptions& options)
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

void EnvPool::reset_envs(std::uint64_t seed, Batch& batch) {
  pool_->for_each(spec().n_envs, [&](int /*thread*/, Index env) {
    envs_[env]->seed(Rng(seed, env)());
    start(static_cast<int>(env), batch);
  });
}

void EnvPool::step_envs(const Actions& actions, Batch& batch) {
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

bool EnvPool::persist_envs(const Archive& archive) {
  for (Index i = 0; i < std::ssize(envs_); ++i) {
    if (!envs_[i]->persist(archive[i]["own"])) return false;
    archive[i]("rng", envs_[i]->rng());
    archive[i]("info", envs_[i]->info());
  }
  archive.counts("lengths", lengths_);
  archive("done", done_);
  return true;
}

void EnvPool::start(int env, Batch& batch) {
  envs_[env]->info().clear();
  envs_[env]->reset();
  lengths_[env] = 0;
  std::fill_n(done_.begin() + batch.row(env, 0), spec().n_agents(), 0);
  if (!request_actions(env, batch)) fail("no agent must act after environment {}'s reset", env);
}

void EnvPool::advance(int env, const Actions& actions, Batch& batch) {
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

bool EnvPool::request_actions(int env, Batch& batch) {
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

}  // namespace canter
