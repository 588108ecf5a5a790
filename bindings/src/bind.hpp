#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "canter/nn/network.hpp"

namespace canter::python {

namespace py = pybind11;

/// Wrapped, so that it is one opaque object to Python.
struct Engine {
  NetworkFactory factory;
};

/// Likewise.
struct Ranks {
  std::shared_ptr<Communicator> communicator;
};

/// A Python object that code without the GIL may copy and drop.
inline std::shared_ptr<py::object> shared(const py::object& object) {
  return {new py::object(object), [](const py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

inline void warn_in_python(const std::string& message) {
  const py::gil_scoped_acquire gil;
  py::module_::import("canter._common.errors")
      .attr("warn")(py::bytes(message).attr("decode")("utf-8", "replace"));
}

void bind_trajectories(py::module_& module);
void bind_envs(py::module_& module);
void bind_learners(py::module_& module);
void bind_probes(py::module_& module);
void bind_crowds(py::module_& module);
void bind_runs(py::module_& module);
void bind_monitors(py::module_& module);
void bind_torch(py::module_& module);

}  // namespace canter::python
