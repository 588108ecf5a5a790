#include "bind.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/crowd.hpp"
#include "convert.hpp"
#include "pulse.hpp"

namespace canter::python {
namespace {

/// The learner's thread may need the GIL to come to its end.
struct DeleteReleased {
  void operator()(Crowd* crowd) const {
    const py::gil_scoped_release released;
    delete crowd;
  }
};
using OwnedCrowd = std::unique_ptr<Crowd, DeleteReleased>;

struct Handle {
  /// For a call that may step the learner, or wait for it.
  template <class Work>
  decltype(auto) stepping(const Work& work) {
    if (crowd->options().mode != CrowdMode::background) return updating(*learner, work);
    const py::gil_scoped_release released;
    return work();
  }

  Learner* learner;
  OwnedCrowd crowd;
};

}  // namespace

void bind_crowds(py::module_& module) {
  py::class_<Handle>(module, "Crowd")
      .def(py::init([](Learner& learner, py::handle spec, py::handle options) {
             const EnvSpec parsed = EnvSpec::from_json(json_of(spec));
             const auto chosen = from_json<CrowdOptions>(json_of(options));
             const py::gil_scoped_release released;
             return Handle{.learner = &learner,
                           .crowd = OwnedCrowd(new Crowd(learner, parsed, chosen))};
           }),
           py::keep_alive<1, 2>())
      .def("set_options",
           [](Handle& self, py::handle options) {
             const auto chosen = from_json<CrowdOptions>(json_of(options));
             const py::gil_scoped_release released;
             self.crowd->set_options(chosen);
           })
      .def("join", [](Handle& self, Crowd::Id id, int agent,
                      std::optional<int> env) { self.crowd->join(id, agent, env); })
      .def("leave", [](Handle& self, Crowd::Id id) { self.crowd->leave(id); })
      .def("agent", [](Handle& self, Crowd::Id id) { return self.crowd->agent(id); })
      .def("observe",
           [](Handle& self, Crowd::Id id, py::handle fields, py::handle mask) {
             if (!mask.is_none() && !self.crowd->spec().masked)
               fail("a mask needs spaces that are masked");
             self.crowd->observe(
                 id, [&](ObservationWriter out) { write_observation(fields, mask, out); });
           })
      .def("observe_state",
           [](Handle& self, int env, py::handle fields) {
             self.crowd->observe_state(
                 env, [&](ObservationWriter out) { write_observation(fields, Py_None, out); });
           })
      .def("act",
           [](Handle& self, Crowd::Id id) {
             const Action action = self.stepping([&] { return self.crowd->act(id); });
             return read_action(self.crowd->action_layout(id), action);
           })
      .def("reward",
           [](Handle& self, Crowd::Id id, double amount) { self.crowd->reward(id, amount); })
      .def("terminate", [](Handle& self, Crowd::Id id) { self.crowd->terminate(id); })
      .def("truncate", [](Handle& self, Crowd::Id id) { self.crowd->truncate(id); })
      .def("write",
           [](Handle& self, const std::filesystem::path& path, bool is_whole, py::handle notes) {
             const auto write = [=, notes = json_of(notes)](Learner& learner) {
               SavedFile file = is_whole ? saved_run(learner, nullptr) : learner.saved_policy();
               file.description["python"] = notes;
               learner.write(path, file);
             };
             self.stepping([&] { self.crowd->post(write); });
           })
      .def("wait", [](Handle& self) { self.stepping([&] { self.crowd->wait(check_signals); }); })
      .def("report", [](Handle& self) { return to_dict(self.crowd->report()); });
}

}  // namespace canter::python
