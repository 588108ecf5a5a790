#include <optional>

#include "bind.hpp"
#include "canter/torch/factory.hpp"

namespace py = pybind11;

PYBIND11_MODULE(_torch, module) {
  module.doc() = "Canter's libtorch engine. Import torch first, so that its libraries are loaded.";
  module.def("engine", [](const std::string& device) {
    return canter::python::Engine{canter::libtorch::factory(device)};
  });
  module.def("with_threads", [](int threads, const py::function& work) {
    const canter::libtorch::ThreadScope scope(threads);
    return work();
  });
}
