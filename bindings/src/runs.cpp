#include <deque>

#include "bind.hpp"
#include "canter/core/options_file.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/distribute.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/export.hpp"
#include "canter/run/match.hpp"
#include "canter/run/record.hpp"
#include "canter/run/snapshots.hpp"
#include "canter/run/train.hpp"
#include "convert.hpp"
#include "pulse.hpp"
#include "run_handle.hpp"

namespace canter::python {
namespace {

py::tuple to_tuple(const Episode& episode) {
  return py::make_tuple(episode.env, episode.length, episode.returns, to_dict(episode.info));
}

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
  std::deque<Every> periodic;
  using Periodic = std::vector<std::pair<std::int64_t, py::object>>;
  for (const auto& [interval, action] : training.attr("periodic").cast<Periodic>()) {
    callbacks.push_back(&periodic.emplace_back(interval, [action](Run&) { Hooks::call(action); }));
  }
  // Logs come last, so that they have what the others log in the same step.
  for (const py::handle native : training.attr("natives"))
    callbacks.push_back(native.cast<Callback*>());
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

py::dict fields_of(const Evaluation& result) {
  py::list episodes;
  for (const Episode& episode : result.episodes) episodes.append(to_tuple(episode));
  return py::dict(py::arg("mean") = result.mean, py::arg("std") = result.std,
                  py::arg("mean_length") = result.mean_length,
                  py::arg("per_agent") = result.per_agent, py::arg("episodes") = episodes);
}

/// With what only Python knows of the agent, such as the name of its environment.
void write_with_notes(const std::filesystem::path& path, SavedFile file, Learner& learner,
                      py::handle notes) {
  file.description["python"] = json_of(notes);
  file.warn = warn_in_python;
  const py::gil_scoped_release released;
  learner.write(path, file);
}

/// For pickle, which is no place to keep a run: only files are brought up to date.
py::tuple pickled(const SavedFile& file) {
  return py::make_tuple(SavedFile::version, file.description.dump(), to_dict(file.tensors));
}

SavedFile unpickled(const py::tuple& state) {
  if (state[0].cast<int>() != SavedFile::version)
    fail("the agent was pickled by another version of Canter: move it with checkpoint and load");
  return {.description = Json::parse(state[1].cast<std::string>()),
          .tensors = to_tensors(state[2].cast<py::dict>())};
}

void bind_records(py::module_& module) {
  module.def("record", [](Policy& policy, VecEnv& envs, py::handle options, bool keeps_samples,
                          double slip_rate) {
    return play<RecordOptions>(options, [&](const auto&... rest) {
      return detail::record(policy, envs, rest..., keeps_samples, slip_rate);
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
}

void bind_games(py::module_& module) {
  py::class_<Record>(module, "Record")
      .def(py::init<int, int, int>())
      .def("counts", [](const Record& of) { return std::tuple(of.wins, of.draws, of.losses); })
      .def("games", &Record::games)
      .def("win_rate", &Record::win_rate)
      .def("win_rate_interval", &Record::win_rate_interval);
  module.def("match", [](Policy& player, Policy& opponent, VecEnv& envs, py::handle options) {
    const Match result =
        play(options, [&](const auto&... rest) { return match(player, opponent, envs, rest...); });
    return py::make_tuple(static_cast<const Record&>(result), result.by_team,
                          fields_of(result.evaluation(envs.spec())), result.is_one_game_repeated());
  });
  module.def(
      "tournament", [](const std::vector<Policy*>& players, VecEnv& envs, py::handle options) {
        const Tournament result =
            play(options, [&](const auto&... rest) { return tournament(players, envs, rest...); });
        return std::pair(result.records, result.elo);
      });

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
      .def("log", [](const RunHandle& handle, std::string_view name,
                     double value) { handle.run().log(name, value); })
      .def("logged", [](const RunHandle& handle) { return to_dict(handle.run().logged()); })
      .def("report", [](const RunHandle& handle) { return to_dict(handle.run().report()); });
  module.def("evaluate", [](Policy& policy, VecEnv& envs, py::handle options) {
    return fields_of(
        play(options, [&](const auto&... rest) { return evaluate(policy, envs, rest...); }));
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

  module.def("save", [](const std::filesystem::path& path, Learner& learner, py::handle notes) {
    write_with_notes(path, learner.saved_policy(), learner, notes);
  });
  module.def("checkpoint", [](const std::filesystem::path& path, Learner& learner, VecEnv* envs,
                              py::handle notes) {
    write_with_notes(path, saved_run(learner, envs), learner, notes);
  });
  module.def("checkpoint_of_rank", checkpoint_of_rank);
  py::class_<SavedFile>(module, "SavedFile")
      .def(py::pickle(&pickled, &unpickled))
      .def_static("read", read_safetensors, py::call_guard<py::gil_scoped_release>())
      .def_static("of_run", saved_run)
      .def_property_readonly("description",
                             [](const SavedFile& file) { return python_of(file.description); })
      .def_property_readonly("is_built_in", is_built_in)
      .def("learner",
           [](const SavedFile& file, std::string_view name, py::handle changes) {
             return python_of(saved_learner(file, name, json_of(changes)).second);
           })
      .def("resume", [](const SavedFile& file, Learner& learner, VecEnv* envs) {
        return resume(file, learner, envs) != Resumed::new_episodes || envs == nullptr;
      });
}

}  // namespace canter::python
