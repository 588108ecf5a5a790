#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "canter/env/vectorize.hpp"
#include "convert.hpp"

// Python environments as Canter's. The protocols are described in canter/_envs/adapters/base.py.

namespace canter::python {

/// What an adapter's `render` gives: an RGB array, or None.
inline Tensor picture_from(const py::object& adapter) {
  const py::gil_scoped_acquire gil;
  const py::object picture = adapter.attr("render")();
  if (!py::isinstance<py::array>(picture)) return {};
  return to_tensors(py::dict(py::arg("picture") = picture)).at("picture");
}

/// Calls an Adapter, with the GIL held by its caller.
class AdaptedEnv final : public MultiAgentEnv {
 public:
  AdaptedEnv(EnvSpec spec, py::object adapter)
      : MultiAgentEnv(std::move(spec)),
        adapter_(std::move(adapter)),
        step_(adapter_.attr("step")),
        acting_(this->spec().agents.size()) {}

  /// Some take only 31 bits. A seed that a person chose has no more, and goes through as it is.
  void seed(std::uint64_t seed) override { seed_ = seed <= UINT32_MAX ? seed : seed >> 33U; }

  void reset() override {
    const auto seed = std::exchange(seed_, std::nullopt);
    take(adapter_.attr("reset")(seed ? py::object(py::int_(*seed)) : py::none()));
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    const py::tuple chosen(outcomes.size());
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      chosen[agent] =
          acting_[agent] ? read_action(layout_.actions(agent), actions[agent]) : py::none();
    }
    take(step_(chosen));
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      const py::tuple row = rows_[agent];
      outcomes[agent] = {.reward = row[3].cast<double>(),
                         .terminated = row[4].cast<bool>(),
                         .truncated = row[5].cast<bool>()};
    }
  }

  bool must_act(int agent) const override { return acting_[agent]; }

  void observe(int agent, ObservationWriter out) const override {
    const py::tuple row = rows_[agent];
    if (!spec().masked && !row[1].is_none() && spec().agents[agent].action.choices() > 0) {
      fail("'{}' was given an action mask, so reset must give one too, for some agent",
           spec().agents[agent].name);
    }
    if (!row[0].is_none()) return write_observation(py::object(row[0]), py::object(row[1]), out);
    if (row[4].cast<bool>()) return;  // nothing is learned from the one after a termination
    fail("the environment gave no observation for '{}'", spec().agents[agent].name);
  }

  void observe_state(ObservationWriter out) const override {
    write_observation(state_, py::none(), out);
  }

  Tensor render() const override { return picture_from(adapter_); }

  bool persist(const Archive& archive) override {
    if (archive.is_loading() && archive["python"].names().empty()) return false;  // a C++ task's
    std::vector<std::uint8_t> acting(acting_.begin(), acting_.end());
    archive("acting", acting);
    acting_.assign(acting.begin(), acting.end());
    return persist_object(adapter_, archive["python"]);
  }

 private:
  void take(const py::tuple& result) {
    rows_ = result[0];
    state_ = result[1];
    read_numbers(py::object(result[2]), info());
    for (std::size_t agent = 0; agent < acting_.size(); ++agent) {
      acting_[agent] = rows_[agent].cast<py::tuple>()[2].cast<bool>();
    }
  }

  Layout layout_{spec()};
  py::object adapter_;
  py::object step_;
  py::list rows_;
  py::object state_;
  std::vector<bool> acting_;
  std::optional<std::uint64_t> seed_;
};

/// Takes the GIL once for all its environments.
class AdaptedPool final : public EnvPool {
 public:
  using EnvPool::EnvPool;

 private:
  void reset_envs(std::uint64_t seed, Batch& batch) override {
    const py::gil_scoped_acquire gil;
    EnvPool::reset_envs(seed, batch);
  }
  void step_envs(const Actions& actions, Batch& batch) override {
    const py::gil_scoped_acquire gil;
    EnvPool::step_envs(actions, batch);
  }
  bool persist_envs(const Archive& archive) override {
    const py::gil_scoped_acquire gil;
    return EnvPool::persist_envs(archive);
  }
};

/// Calls a VectorAdapter.
class AdaptedVecEnv final : public VecEnv {
 public:
  AdaptedVecEnv(EnvSpec spec, py::object adapter)
      : VecEnv(std::move(spec)), adapter_(std::move(adapter)), rows_(this->spec().n_envs) {
    std::iota(rows_.begin(), rows_.end(), 0);
  }

  Tensor render(int /*env*/) const override { return picture_from(adapter_); }

 private:
  template <class T>
  py::array_t<T> column(const py::object& values) const {
    const py::array_t<T, py::array::c_style | py::array::forcecast> array(values);
    if (array.size() != spec().n_envs) {
      fail("{} environments gave {} rewards or flags", spec().n_envs, array.size());
    }
    return array;
  }

  void reset_envs(std::uint64_t seed, Batch& batch) override {
    const py::gil_scoped_acquire gil;
    request(adapter_.attr("reset")(seed >> 34U), batch);
  }

  void step_envs(const Actions& actions, Batch& batch) override {
    const py::gil_scoped_acquire gil;
    const py::tuple result = adapter_.attr("step")(read_actions(batch, rows_, actions));
    const auto rewards = column<double>(result[1]);
    const auto terminated = column<bool>(result[2]);
    const auto truncated = column<bool>(result[3]);
    for (const int env : rows_) {
      if (!batch.is_live(env)) {
        batch.skip(env);  // this step only reset it
        continue;
      }
      batch.report(env, {.reward = rewards.data()[env],
                         .terminated = terminated.data()[env],
                         .truncated = truncated.data()[env]});
    }
    for (const py::handle ending : py::object(result[4])) {
      const auto [env, fields, info] = ending.cast<std::tuple<int, py::object, py::object>>();
      write_observation(fields, py::none(), batch.write_final(rows_.at(env)));
      read_numbers(info, batch.info(env));
    }
    request(result[0], batch);
  }

  void request(const py::tuple& seen, Batch& batch) const {
    const auto acting = column<bool>(seen[2]);
    const py::object fields = seen[0];
    const py::object masks = seen[1];
    for (const int env : rows_) {
      if (!acting.data()[env]) continue;
      write_observation(fields, masks, batch.request_action(env), spec().n_envs, env);
    }
  }

  py::object adapter_;
  std::vector<int> rows_;
};

}  // namespace canter::python
