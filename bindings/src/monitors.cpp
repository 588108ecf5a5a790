#include "canter/run/monitors.hpp"

#include "bind.hpp"
#include "canter/run/logs.hpp"
#include "canter/run/text_log.hpp"
#include "convert.hpp"
#include "run_handle.hpp"

namespace canter::python {
namespace {

/// Python's monitor and run, which come with each call, so that nothing here keeps them alive.
struct Caller {
  py::handle monitor;
  py::handle run;

  template <class... Arguments>
  py::object operator()(const char* method, const Arguments&... arguments) const {
    return monitor.attr(method)(run, arguments...);
  }
};

// These decide when to act, and their namesakes in canter/_runs/monitors.py say how. A subclass of
// one may override `on_interval`, so the way to the base's is through Python.

struct PythonKeepBest final : KeepBest {
  PythonKeepBest(const std::filesystem::path& path, std::int64_t every) : KeepBest(path, every) {}

  void on_interval(Run& /*run*/) override { python("on_interval"); }
  void judge(Run& run) { KeepBest::on_interval(run); }
  double score(Policy& policy) override { return python("_score", &policy).cast<double>(); }
  void save(Run& /*run*/, const std::filesystem::path& path) override { python("_save", path); }

  Caller python;
};

struct PythonCheckpoints final : Checkpoints {
  using Checkpoints::Checkpoints;

  void on_interval(Run& /*run*/) override { python("on_interval"); }
  void write(Run& run) { Checkpoints::on_interval(run); }
  void save(Run& /*run*/, const std::filesystem::path& path) override { python("_save", path); }

  Caller python;
};

struct PythonVideos final : Videos {
  explicit PythonVideos(std::int64_t episodes) : Videos(episodes) {}

  void check_draws() override { python("_check_draws"); }
  void make_video(Run& /*run*/, std::int64_t seed) override { python("_make_video", seed); }

  Caller python;
};

template <class Monitor, auto hook>
void call_hook(Monitor& native, py::handle monitor, py::handle run) {
  native.python = {.monitor = monitor, .run = run};
  (native.*hook)(run.attr("_native").cast<const RunHandle&>().run());
}

template <class Monitor, class... Arguments>
py::class_<Monitor> bind_monitor(py::module_& module, const char* name) {
  return py::class_<Monitor>(module, name)
      .def(py::init<Arguments...>())
      .def("on_start", call_hook<Monitor, &Callback::on_start>)
      .def("on_pretraining", call_hook<Monitor, &Callback::on_pretraining>)
      .def("on_step", call_hook<Monitor, &Callback::on_step>)
      .def("on_end", call_hook<Monitor, &Callback::on_end>);
}

template <class L>
std::unique_ptr<Callback> make_log(const std::filesystem::path& path, std::int64_t interval) {
  return std::make_unique<L>(path, interval);
}

}  // namespace

void bind_monitors(py::module_& module) {
  bind_monitor<PythonKeepBest, std::filesystem::path, std::int64_t>(module, "KeepBest")
      .def("on_interval", call_hook<PythonKeepBest, &PythonKeepBest::judge>)
      .def_property("best", &KeepBest::best, &KeepBest::set_best)
      .def_property_readonly("latest", &KeepBest::latest)
      .def_static("needs_opponent",
                  [](const VecEnv& envs) { return KeepBest::needs_opponent(envs.spec()); });
  bind_monitor<PythonCheckpoints, std::filesystem::path, std::int64_t>(module, "Checkpoints")
      .def("on_interval", call_hook<PythonCheckpoints, &PythonCheckpoints::write>);
  bind_monitor<PythonVideos, std::int64_t>(module, "Videos");
  module.def("prepared_path", prepared_path);

  const py::class_<Callback> callback(module, "Callback");
  module.def("csv_log", make_log<CsvLog>);
  module.def("json_lines_log", make_log<JsonLinesLog>);
  module.def("tensorboard_log", make_log<TensorBoardLog>);
  const auto level_of = [](py::handle name) {
    return OptionCodec<LogLevel>::read(json_of(name), any_value);
  };
  module.def("text_log",
             [=](py::handle level, const py::function& write) -> std::unique_ptr<Callback> {
               return std::make_unique<TextLog>(level_of(level),
                                                [write = shared(write)](const std::string& line) {
                                                  const py::gil_scoped_acquire gil;
                                                  (*write)(line);
                                                });
             });
  module.def("text_log_file",
             [=](py::handle level, const std::filesystem::path& path) -> std::unique_ptr<Callback> {
               return std::make_unique<TextLog>(level_of(level), path);
             });
}

}  // namespace canter::python
