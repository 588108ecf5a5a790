#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "bind.hpp"
#include "canter/replay/demonstrations.hpp"
#include "convert.hpp"

namespace canter::python {
namespace {

/// `fields` has an array for each of the observation's, with `rows` rows, and `masks` may be None.
Trajectory from_arrays(py::handle spec, int agent, py::handle fields, Index rows, py::handle masks,
                       const py::dict& rest) {
  Trajectory trajectory(EnvSpec::from_json(json_of(spec)), agent);
  const Index masked_rows = masks.is_none() ? 0 : static_cast<Index>(py::len(masks));
  for (Index row = 0; row < rows; ++row) {
    const ObservationWriter out = trajectory.see();
    write_observation(fields, py::none(), out, rows, row);
    if (row < masked_rows) write_mask(masks, out, masked_rows, row);
  }
  NamedTensors arrays = to_tensors(rest);
  trajectory.actions = std::move(arrays.at("actions"));
  const auto log_probs = arrays.at("log_probs").values<float>();
  trajectory.log_probs.assign(log_probs.begin(), log_probs.end());
  trajectory.rewards.resize(arrays.at("rewards").size());
  for (Index step = 0; const double reward : arrays.at("rewards").values<double>())
    trajectory.set_reward(step++, reward);
  const auto slips = arrays.at("slips").values<int>();
  trajectory.slips.assign(slips.begin(), slips.end());
  trajectory.terminated = arrays.at("terminated").values<std::uint8_t>()[0] != 0;
  return trajectory;
}

py::dict to_arrays(const Trajectory& trajectory) {
  const Observations& seen = trajectory.observations;
  return py::dict(
      py::arg("agent") = trajectory.agent, py::arg("observations") = read_table(seen),
      py::arg("masks") =
          seen.masks.width() == 0 ? py::none() : to_array(seen.masks).attr("astype")("bool"),
      py::arg("actions") = to_array(trajectory.actions),
      py::arg("rewards") =
          py::array_t<float>(std::ssize(trajectory.rewards), trajectory.rewards.data()),
      py::arg("log_probs") = trajectory.log_probs.empty()
                                 ? py::none()
                                 : py::object(py::array_t<float>(std::ssize(trajectory.log_probs),
                                                                 trajectory.log_probs.data())),
      py::arg("slips") = trajectory.slips, py::arg("terminated") = trajectory.terminated);
}

}  // namespace

void bind_trajectories(py::module_& module) {
  py::class_<Trajectory>(module, "Trajectory").def(py::init(&from_arrays)).def("arrays", to_arrays);
  py::class_<Demonstrations>(module, "Demonstrations")
      .def(py::init([](py::handle spec, std::vector<Trajectory> episodes) {
        return Demonstrations(EnvSpec::from_json(json_of(spec)), std::move(episodes));
      }))
      .def("pick",
           [](const Demonstrations& all, const std::vector<std::size_t>& numbers,
              const Demonstrations* more) {
             std::vector<Trajectory> episodes;
             episodes.reserve(numbers.size());
             for (const std::size_t number : numbers) episodes.push_back(all.episodes().at(number));
             if (more != nullptr) {
               more->check_fits(all.spec());
               episodes.insert(episodes.end(), more->episodes().begin(), more->episodes().end());
             }
             return Demonstrations(all.spec(), std::move(episodes));
           })
      .def_static("load", &Demonstrations::load)
      .def("save", [](const Demonstrations& all,
                      const std::filesystem::path& path) { all.save(path, warn_in_python); })
      .def_property(
          "notes", [](const Demonstrations& all) { return python_of(all.notes); },
          [](Demonstrations& all, py::handle notes) { all.notes = json_of(notes); })
      .def_property_readonly(
          "spec", [](const Demonstrations& all) { return python_of(all.spec().to_json()); })
      .def("__len__", [](const Demonstrations& all) { return all.episodes().size(); })
      .def("episode", [](const Demonstrations& all, std::size_t i) { return all.episodes().at(i); })
      .def("rewards", [](const Demonstrations& all, std::size_t i) {
        const Trajectory& episode = all.episodes().at(i);
        std::vector<double> rewards(episode.steps());
        for (Index step = 0; double& reward : rewards) reward = episode.reward(step++);
        return rewards;
      });
}

}  // namespace canter::python
