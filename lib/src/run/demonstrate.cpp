#include "canter/run/demonstrate.hpp"

namespace canter {

Demonstrations demonstrate(Policy& expert, VecEnv& envs, const EvaluateOptions& options,
                           double slip_rate) {
  return {envs.spec(), detail::record(expert, envs, narrow<RecordOptions>(options), {},
                                      /*keeps_samples=*/false, slip_rate)};
}

Demonstrations replay_traces(const std::shared_ptr<MultiAgentEnv>& env,
                             std::span<const Trace> traces) {
  struct Seeded final : Wrapper {
    explicit Seeded(const Inner& env) : Wrapper(env, env->spec()) {}
    void seed(std::uint64_t /*the pool's*/) override { inner().seed(chosen); }
    std::uint64_t chosen = 0;
  };
  const auto seeded = std::make_shared<Seeded>(env);
  EnvPool pool({seeded});
  Actions actions(pool.spec());
  std::vector<Trajectory> episodes;
  std::vector<int> rows;
  for (std::size_t number = 0; number < traces.size(); ++number) {
    const std::vector<int>& moves = traces[number].actions;
    if (moves.empty()) fail("episode {} has no steps", number);
    std::vector<bool> is_slip(moves.size());
    for (const int slip : traces[number].slips) {
      if (slip < 0 || slip >= std::ssize(moves))
        fail("episode {} has {} actions, so it has no slip at step {}", number, moves.size(), slip);
      if (is_slip[slip]) fail("episode {} has a slip twice at step {}", number, slip);
      is_slip[slip] = true;
    }
    seeded->chosen = traces[number].seed;
    const Batch& batch = pool.reset(0);
    Recorder recorder(pool.spec());
    for (std::size_t step = 0; step < moves.size();) {
      if (batch.episode_ended(0)) {
        fail("episode {} ended at step {} of {}: is this the seed that it was played with?", number,
             step, moves.size());
      }
      for (const int row : acting_rows(batch, rows)) {
        const auto where = [&, at = step] {
          return fmt::format("episode {}, step {}", number, at);
        };
        const Space& space = pool.spec().agents[row].action;
        if (space.kind() != Space::Kind::discrete)
          fail("a trace needs Discrete actions, not {}", space.describe());
        if (step == moves.size()) fail("an agent has no action ({})", where());
        actions.set(row, moves[step++]);
        check_action(actions.layout(row), actions[row], batch.observation(row).mask(), where);
      }
      recorder.on_act(batch, actions);
      for (std::size_t move = step - rows.size(); const int row : rows) {
        if (is_slip[move++]) recorder.mark_slip(row);
      }
      recorder.on_step(pool.step(actions));
    }
    recorder.stop(batch);
    std::ranges::move(recorder.take(0), std::back_inserter(episodes));
  }
  return {pool.spec(), std::move(episodes)};
}

}  // namespace canter
