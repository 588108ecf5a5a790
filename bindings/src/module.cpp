#include "bind.hpp"
#include "canter/core/atomic_file.hpp"
#include "canter/core/machine.hpp"
#include "canter/nn/native.hpp"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  module.doc() = "Canter's compiled core. The package around it is the public interface.";

  py::register_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](PyObject* type, std::string_view message) {
      // A message can quote bytes of a damaged file.
      py::set_error(type, py::bytes(message).attr("decode")("utf-8", "replace"));
    };
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const canter::InvalidArgument& error) {
      raise(PyExc_ValueError, error.what());
    } catch (const canter::NumericError& error) {
      raise(py::module_::import("canter._common.errors").attr("NumericError").ptr(), error.what());
    } catch (const canter::FileError& error) {
      raise(py::module_::import("canter._common.errors").attr("FileError").ptr(), error.what());
    }
  });

  using canter::python::Engine;
  const py::class_<Engine> engine(module, "Engine");
  const py::class_<canter::python::Ranks> ranks(module, "Ranks");
  module.def("has_bfloat16", canter::has_bfloat16,
             "Whether this CPU can train with precision=\"bfloat16\".");
  module.def("native_engine",
             [](std::string_view simd) { return Engine{canter::native_factory(simd)}; });
  module.def("usable_cores", canter::usable_cores);
  module.def("write_whole", [](const std::filesystem::path& path, std::string_view contents) {
    canter::AtomicFile file(path);
    file.write(std::as_bytes(std::span(contents)));
    file.commit();
  });
  module.def("simd_targets", canter::simd_targets);
  module.def("fail_unknown", [](std::string_view what, std::string_view name,
                                const std::vector<std::string_view>& known) {
    canter::fail_unknown(what, name, known);
  });
  module.attr("version") = CANTER_VERSION;

  canter::python::bind_envs(module);
  canter::python::bind_trajectories(module);
  canter::python::bind_learners(module);
  canter::python::bind_probes(module);
  canter::python::bind_crowds(module);
  canter::python::bind_runs(module);
  canter::python::bind_monitors(module);
  canter::python::bind_torch(module);
}
