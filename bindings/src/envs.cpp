#include <array>

#include "adapters.hpp"
#include "bind.hpp"
#include "canter/env/check_env.hpp"
#include "canter/env/policy.hpp"
#include "canter/env/spaces_only.hpp"
#include "canter/env/wrappers.hpp"
#include "canter/run/demonstrate.hpp"
#include "canter/tasks/acrobot.hpp"
#include "canter/tasks/cartpole.hpp"
#include "canter/tasks/kart.hpp"
#include "canter/tasks/mountain_car.hpp"
#include "canter/tasks/pendulum.hpp"
#include "canter/tasks/rung.hpp"
#include "canter/tasks/spread.hpp"
#include "solo.hpp"

namespace canter::python {
namespace {

struct Task {
  std::string_view name;
  std::shared_ptr<MultiAgentEnv> (*make)(const Json& options);
};

template <class E>
std::shared_ptr<MultiAgentEnv> make_task(const Json& options) {
  if constexpr (requires { typename E::Options; }) {
    return std::make_shared<E>(from_json<typename E::Options>(options));
  } else {
    detail::set_options({}, options);
    return std::make_shared<E>();
  }
}

constexpr std::array bundled{
    Task{.name = "acrobot", .make = make_task<tasks::Acrobot>},
    Task{.name = "cartpole", .make = make_task<tasks::CartPole>},
    Task{.name = "kart", .make = make_task<tasks::Kart>},
    Task{.name = "mountain_car", .make = make_task<tasks::MountainCar>},
    Task{.name = "pendulum", .make = make_task<tasks::Pendulum>},
    Task{.name = "rung", .make = make_task<tasks::Rung>},
    Task{.name = "spread", .make = make_task<tasks::Spread>},
};

using Make = std::function<std::shared_ptr<MultiAgentEnv>()>;

Make bundled_task(std::string_view name, py::handle options, py::handle wrappers) {
  const auto* task = std::ranges::find(bundled, name, &Task::name);
  if (task == bundled.end()) {
    std::vector<std::string_view> names(bundled.size());
    std::ranges::transform(bundled, names.begin(), &Task::name);
    fail_unknown("task", name, names);
  }
  return [task, own = json_of(options), wrapping = from_json<WrapOptions>(json_of(wrappers))] {
    return wrap(task->make(own), wrapping);
  };
}

std::unique_ptr<VecEnv> make_bundled(std::string_view name, int n_envs, py::handle pool,
                                     py::handle own, py::handle wrappers) {
  return std::make_unique<EnvPool>(vectorize(n_envs, from_json<VectorizeOptions>(json_of(pool)),
                                             bundled_task(name, own, wrappers)));
}

std::shared_ptr<MultiAgentEnv> adapt(py::handle adapter, py::handle wrappers) {
  return wrap(std::make_shared<AdaptedEnv>(EnvSpec::from_json(json_of(adapter.attr("spec"))),
                                           py::reinterpret_borrow<py::object>(adapter)),
              from_json<WrapOptions>(json_of(wrappers)));
}

std::optional<int> max_steps_of(py::handle limit) {
  return from_json<VectorizeOptions>(Json{{"max_steps", json_of(limit)}}).max_steps;
}

void bind_solo(py::module_& module) {
  py::class_<Solo>(module, "Solo")
      .def_static("bundled",
                  [](std::string_view name, py::handle own, py::handle wrappers, py::handle limit) {
                    return Solo(bundled_task(name, own, wrappers)(), max_steps_of(limit));
                  })
      .def_static("adapted",
                  [](py::handle adapter, py::handle wrappers, py::handle limit) {
                    return Solo(adapt(adapter, wrappers), max_steps_of(limit));
                  })
      .def_property_readonly("spec",
                             [](const Solo& env) { return python_of(env.spec().to_json()); })
      .def("reset", &Solo::reset)
      .def("step", &Solo::step)
      .def("render", [](const Solo& env) {
        const Tensor picture = env.render();
        return picture.size() == 0 ? py::none() : py::object(to_array(picture));
      });
  module.def(
      "replay_traces",
      [](py::handle env,
         const std::vector<std::tuple<std::uint64_t, std::vector<int>, std::vector<int>>>& given) {
        std::vector<Trace> traces;
        traces.reserve(given.size());
        for (const auto& [seed, actions, slips] : given)
          traces.push_back({.seed = seed, .actions = actions, .slips = slips});
        const py::dict none;
        return replay_traces(py::isinstance<py::str>(env)
                                 ? bundled_task(env.cast<std::string>(), none, none)()
                                 : adapt(env, none),
                             traces);
      });
  module.def("describe_wrappers", describe_options<WrapOptions>);
}

template <auto read>
auto column(const Batch& batch) {
  py::array_t<std::invoke_result_t<decltype(read), Batch, int>> values(batch.rows());
  for (int row = 0; row < batch.rows(); ++row) values.mutable_at(row) = (batch.*read)(row);
  return py::module_::import("canter._common.detached").attr("BatchColumn").attr("of")(values);
}

void bind_batch(py::module_& module) {
  py::class_<Batch>(module, "Batch",
                    "One step of every environment, with a row for each (environment, agent): row "
                    "`env * n_agents + agent`. It is a copy, which you may keep.")
      .def("__len__", &Batch::rows)
      .def_property_readonly("rewards", column<&Batch::reward>, "Earned in this step.")
      .def_property_readonly("terminated", column<&Batch::terminated>,
                             "The episode reached an ending.")
      .def_property_readonly("truncated", column<&Batch::truncated>, "The episode was cut off.")
      .def_property_readonly("must_act", column<&Batch::must_act>, "An action is due.")
      .def_property_readonly("first", column<&Batch::is_first>, "It is the episode's first.")
      .def_property_readonly(
          "acting",
          [](const Batch& batch) {
            const auto rows = read_rows(batch, py::none());
            return py::array_t<int>(std::ssize(rows), rows.data());
          },
          "The rows that must act.")
      .def(
          "observations",
          [](const Batch& batch, py::handle rows, bool exact) {
            return read_observations(batch, read_rows(batch, rows), false, exact);
          },
          py::arg("rows") = py::none(), py::kw_only(), py::arg("exact") = false,
          "What the rows must act on; by default, all that must. A float64 Box comes as float32, "
          "unless `exact`.")
      .def(
          "masks",
          [](const Batch& batch, py::handle rows) {
            return read_masks(batch, read_rows(batch, rows));
          },
          py::arg("rows") = py::none(), "The rows' legal actions, or None if there are no masks.")
      .def(
          "next_observations",
          [](const Batch& batch, py::handle rows, bool exact) {
            return read_observations(batch, read_rows(batch, rows), true, exact);
          },
          py::arg("rows"), py::kw_only(), py::arg("exact") = false,
          "What the rows' last actions led to: the final observation where an episode has just "
          "ended, and elsewhere the one to act on.");
}

}  // namespace

void bind_envs(py::module_& module) {
  bind_batch(module);
  bind_solo(module);

  py::class_<VecEnv>(module, "VecEnv")
      .def_property_readonly("spec",
                             [](const VecEnv& envs) { return python_of(envs.spec().to_json()); })
      .def_property_readonly("steps", &VecEnv::steps)
      .def("batch", &VecEnv::batch, py::return_value_policy::copy)
      .def("reset", &VecEnv::reset, py::return_value_policy::copy)
      .def("step",
           [](VecEnv& envs, py::handle values) {
             Actions actions(envs.spec());
             write_actions(values, envs.batch(), read_rows(envs.batch(), py::none()), actions);
             const py::gil_scoped_release released;
             return envs.step(actions);
           })
      .def("abandon", &VecEnv::abandon)
      .def("start_run", &VecEnv::start_run)
      .def("check_can_replace",
           [](const VecEnv& envs, py::handle other) {
             EnvSpec spec = EnvSpec::from_json(json_of(other));
             spec.n_envs = envs.spec().n_envs;
             spec.check_fits(envs.spec());
             spec.check_trains_on(envs.spec());
           })
      .def("set_seed", &VecEnv::set_seed)
      .def("set_threads",
           [](VecEnv& envs, int threads) { dynamic_cast<EnvPool&>(envs).set_threads(threads); })
      .def("save_state", [](VecEnv& envs) {
        NamedTensors tensors;
        envs.persist(Archive::saving(tensors));
        return to_dict(tensors);
      });

  module.def("check_spec", [](py::handle spec) { EnvSpec::from_json(json_of(spec)); });
  module.def("make_bundled", make_bundled);
  module.def("make_spaces_only", [](py::handle spec) -> std::unique_ptr<VecEnv> {
    return std::make_unique<SpacesOnly>(EnvSpec::from_json(json_of(spec)));
  });
  module.def("make_adapted",
             [](const py::list& adapters, py::handle options,
                py::handle wrappers) -> std::unique_ptr<VecEnv> {
               EnvPool::Envs envs;
               for (const py::handle adapter : adapters) envs.push_back(adapt(adapter, wrappers));
               return std::make_unique<AdaptedPool>(std::move(envs),
                                                    from_json<VectorizeOptions>(json_of(options)));
             });
  module.def("make_adapted_vector", [](const py::object& adapter) -> std::unique_ptr<VecEnv> {
    return std::make_unique<AdaptedVecEnv>(EnvSpec::from_json(json_of(adapter.attr("spec"))),
                                           adapter);
  });
  module.def("check_env",
             [](py::handle adapter, int steps) { check_env(*adapt(adapter, py::dict()), steps); });
}

}  // namespace canter::python
