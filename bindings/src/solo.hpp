#pragma once

#include "canter/env/env.hpp"
#include "convert.hpp"

namespace canter::python {

/// One of Canter's environments, stepped as a Gymnasium one is. See canter/_envs/wrappers.py.
class Solo {
 public:
  Solo(std::shared_ptr<MultiAgentEnv> env, std::optional<int> max_steps)
      : env_(std::move(env)),
        batch_(env_->spec()),
        actions_(env_->spec()),
        max_steps_(max_steps.value_or(env_->spec().max_steps)) {
    if (max_steps) env_->lift_time_limit();
    if (env_->spec().n_agents() != 1) {
      fail("wrap and processes are for one agent; make(env, wrappers=...) takes any number");
    }
  }

  const EnvSpec& spec() const { return env_->spec(); }
  Tensor render() const { return env_->render(); }

  /// The observation with a leading axis of 1, the mask likewise or None, and the info.
  py::tuple reset(std::optional<std::uint64_t> seed) {
    if (seed) env_->seed(*seed);
    env_->info().clear();
    env_->reset();
    length_ = 0;
    batch_.restart();
    return observe();
  }

  /// What `reset` gives, the reward, and whether it terminated or was truncated.
  py::tuple step(py::handle action) {
    if (!batch_.must_act(0)) fail("the environment must be reset before it steps");
    write_actions(py::make_tuple(action), batch_, row, actions_);
    Outcome outcome;
    env_->step(JointAction(actions_, 0), {&outcome, 1});
    outcome.truncated |= ++length_ == max_steps_;
    batch_.next_step();
    const py::tuple seen = observe();
    if (outcome.ended()) batch_.restart();
    return py::make_tuple(seen, outcome.reward, outcome.terminated, outcome.truncated);
  }

 private:
  static constexpr std::array row{0};

  py::tuple observe() {
    env_->observe(0, batch_.request_action(0));
    return py::make_tuple(read_observations(batch_, row, false, true), read_masks(batch_, row),
                          to_dict(env_->info()));
  }

  std::shared_ptr<MultiAgentEnv> env_;
  Batch batch_;
  Actions actions_;
  int max_steps_;
  std::int64_t length_ = 0;
};

}  // namespace canter::python
