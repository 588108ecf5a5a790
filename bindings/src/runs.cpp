#include <chrono>
#include <deque>

#include "bind.hpp"
#include "canter/core/options_file.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/distribute.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/export.hpp"
#include "canter/run/logs.hpp"
#include "canter/run/match.hpp"
#include "canter/run/monitors.hpp"
#include "canter/run/record.hpp"
#include "canter/run/snapshots.hpp"
#include "canter/run/text_log.hpp"
#include "canter/run/train.hpp"
#include "convert.hpp"
#include "pulse.hpp"

namespace canter::python {
namespace {

py::tuple to_tuple(const Episode& episode) {
  return py::make_tuple(episode.env, episode.length, episode.returns, to_dict(episode.info));
}

/// Python's view of a Run. It may be kept after the run, so it then refuses to answer.
struct RunHandle {
  Run* current = nullptr;

  Run& run() const {
    if (current == nullptr) fail("this run has ended");
    return *current;
  }
};

/// Calls the hooks of Training in canter/_agent/callbacks.py. Those that are None cost nothing.
class Hooks final : public Callback {
 public:
  Hooks(py::handle hooks, RunHandle& handle, Learner& learner)
      : on_start_(hooks.attr("on_start")),
        on_episode_(hooks.attr("on_episode")),
        on_update_(hooks.attr("on_update")),
        on_pretraining_(hooks.attr("on_pretraining")),
        on_step_(hooks.attr("on_step")),
        on_end_(hooks.attr("on_end")),
        interruptible_(learner, hooks.attr("tick")),
        handle_(&handle) {}
  Hooks(const Hooks&) = delete;
  Hooks& operator=(const Hooks&) = delete;
  ~Hooks() override { handle_->current = nullptr; }

  static void call(py::handle hook) {
    if (hook.is_none()) return;
    const py::gil_scoped_acquire gil;
    hook();
  }

  void on_start(Run& run) override {
    handle_->current = &run;
    call(on_start_);
  }
  void on_episode(Run& /*run*/, const Episode& episode) override {
    if (on_episode_.is_none()) return;
    const py::gil_scoped_acquire gil;
    on_episode_(to_tuple(episode));
  }
  void on_update(Run& /*run*/) override { call(on_update_); }
  void on_step(Run& /*run*/) override {
    call(on_step_);
    interruptible_.pulse();
  }
  void on_pretraining(Run& /*run*/) override { call(on_pretraining_); }
  void on_end(Run& /*run*/) override { call(on_end_); }

 private:
  py::object on_start_, on_episode_, on_update_, on_pretraining_, on_step_, on_end_;
  Interruptible interruptible_;
  RunHandle* handle_;
};

void train_with_hooks(RunHandle& handle, py::handle training, Learner& learner, VecEnv& envs,
                      py::handle options) {
  const auto length = from_json<TrainOptions>(json_of(options));
  Hooks hooks(training, handle, learner);
  std::vector<Callback*> callbacks{&hooks};
  for (const py::handle native : training.attr("natives"))
    callbacks.push_back(native.cast<Callback*>());
  std::deque<Every> periodic;
  using Periodic = std::vector<std::pair<std::int64_t, py::object>>;
  for (const auto& [interval, action] : training.attr("periodic").cast<Periodic>()) {
    callbacks.push_back(&periodic.emplace_back(interval, [action](Run&) { Hooks::call(action); }));
  }
  const py::gil_scoped_release released;
  train(learner, envs, length, callbacks);
}

/// Calls `work(options, heartbeat)` without the GIL.
template <class Options = EvaluateOptions, class Work>
auto play(py::handle options, Work work) {
  const auto chosen = from_json<Options>(json_of(options));
  Pulse pulse{py::none()};
  const py::gil_scoped_release released;
  return work(chosen, std::ref(pulse));
}

py::list to_list(const std::vector<Episode>& episodes) {
  py::list list;
  for (const Episode& episode : episodes) list.append(to_tuple(episode));
  return list;
}

py::tuple to_tuple(const Record& record) {
  return py::make_tuple(record.wins, record.draws, record.losses);
}

template <class L>
std::unique_ptr<Callback> make_log(const std::filesystem::path& path, std::int64_t interval) {
  return std::make_unique<L>(path, interval);
}

void bind_records(py::module_& module) {
  module.def("record", [](Policy& policy, VecEnv& envs, py::handle options, bool keeps_samples) {
    return play<RecordOptions>(options, [&](const auto&... rest) {
      return detail::record(policy, envs, rest..., keeps_samples);
    });
  });
  module.def("film", [](Policy& policy, VecEnv& envs, py::handle options, Index max_frames) {
    return to_array(play(
        options, [&](const auto&... rest) { return film(policy, envs, rest..., max_frames); }));
  });

  module.def("check_draws", [](VecEnv& envs) {
    envs.batch();
    picture_of(envs);
  });
  module.def("with_saved_policy",
             [](const std::filesystem::path& path, Learner& learner, const py::function& use) {
               with_saved_policy(path, learner, [&](Policy& saved) { use(&saved); });
             });
  module.def("prepared_path", prepared_path);
  module.def("prepare_to_write", prepare_to_write);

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

void bind_games(py::module_& module) {
  module.def("match", [](Policy& player, Policy& opponent, VecEnv& envs, py::handle options) {
    const Match result =
        play(options, [&](const auto&... rest) { return match(player, opponent, envs, rest...); });
    py::list teams;
    for (std::size_t team = 0; team < result.by_team.size(); ++team) {
      teams.append(py::make_tuple(to_tuple(result.by_team[team]), to_list(result.episodes[team])));
    }
    return teams;
  });
  module.def(
      "tournament", [](const std::vector<Policy*>& players, VecEnv& envs, py::handle options) {
        const Tournament result =
            play(options, [&](const auto&... rest) { return tournament(players, envs, rest...); });
        py::list records;
        for (const auto& row : result.records) {
          for (const Record& record : row) records.append(to_tuple(record));
        }
        return py::make_tuple(records, result.elo);
      });
  module.def("wilson_interval", wilson_interval);

  py::class_<Snapshots>(module, "Snapshots")
      .def(py::init<std::filesystem::path>())
      .def("labels", &Snapshots::labels)
      .def("path_to_read", &Snapshots::path_to_read)
      .def("path_to_write", &Snapshots::path_to_write);
}

}  // namespace

void bind_runs(py::module_& module) {
  py::class_<RunHandle>(module, "Run")
      .def(py::init())
      .def("train", train_with_hooks)
      .def("stop", [](const RunHandle& handle) { handle.run().stop(); })
      .def("report", [](const RunHandle& handle) { return to_dict(handle.run().report()); });
  module.def("evaluate", [](Policy& policy, VecEnv& envs, py::handle options) {
    return to_list(play(options, [&](const auto&... rest) {
                     return evaluate(policy, envs, rest...);
                   }).episodes);
  });
  bind_games(module);
  bind_records(module);
  module.def(
      "distribute",
      [](Learner& learner, VecEnv& envs, const Ranks& ranks) {
        distribute(learner, envs, ranks.communicator);
      },
      py::call_guard<py::gil_scoped_release>());
  module.def(
      "on_any_rank",
      [](const Learner& learner, bool holds) {
        return sum_over(learner.ranks(), holds ? 1 : 0) > 0;
      },
      py::call_guard<py::gil_scoped_release>());
  module.def("export_header",
             [](const std::filesystem::path& path, const Policy& policy, const std::string& name,
                int agent) { export_header(path, policy, {.name = name, .agent = agent}); });
  module.def("read_options",
             [](const std::filesystem::path& path) { return python_of(read_options(path)); });
  module.def("checked_steps", [](py::handle steps) {
    return from_json<TrainOptions>(Json{{"steps", json_of(steps)}}).steps;
  });

  py::class_<SavedFile>(module, "SavedFile")
      .def_static("read", read_safetensors, py::call_guard<py::gil_scoped_release>())
      .def_static("of_policy", [](Learner& learner) { return learner.saved_policy(); })
      .def_static("of_run", saved_run)
      .def_property_readonly("description",
                             [](const SavedFile& file) { return python_of(file.description); })
      .def_property_readonly("is_built_in", is_built_in)
      .def("annotate", [](SavedFile& file, const std::string& key,
                          py::handle value) { file.description[key] = json_of(value); })
      .def(
          "write",
          [](SavedFile& file, const std::filesystem::path& path) {
            file.warn = warn_in_python;
            write_safetensors(path, file);
          },
          py::call_guard<py::gil_scoped_release>())
      .def("learner",
           [](const SavedFile& file, std::string_view name) {
             return python_of(saved_learner(file, name).second);
           })
      .def("resume", [](const SavedFile& file, Learner& learner, VecEnv* envs) {
        return resume(file, learner, envs) != Resumed::new_episodes || envs == nullptr;
      });
}

}  // namespace canter::python
