#include "bind.hpp"
#include "canter/run/probe.hpp"
#include "convert.hpp"

// An observation crosses as a tuple with an array for each field, and a mask may be None.
namespace canter::python {
namespace {

Probe::Write one_row(py::handle fields, py::handle mask = Py_None) {
  if (fields.is_none()) return {};
  return [=](ObservationWriter out) {
    if (!mask.is_none() && out.mask().empty()) fail("masks need discrete actions");
    write_observation(fields, mask, out);
  };
}

}  // namespace

void bind_probes(py::module_& module) {
  py::class_<Probe>(module, "Probe")
      .def(py::init([](Policy& policy, py::handle spec, std::uint64_t seed) {
             return Probe(policy, EnvSpec::from_json(json_of(spec)), seed);
           }),
           py::keep_alive<1, 2>())
      .def("agent", &Probe::agent)
      .def("reset_memory", &Probe::reset_memory)
      .def("act",
           [](Probe& probe, py::handle fields, py::handle mask, int agent, bool deterministic) {
             const Action action =
                 probe.act(one_row(fields, mask), {.agent = agent, .deterministic = deterministic});
             return read_action(ActionLayout(probe.spec().agents[agent].action), action);
           })
      .def("outputs",
           [](Probe& probe, py::handle fields, int agent) {
             const std::vector<float> values = probe.outputs(one_row(fields), agent);
             return py::array_t<float>(std::ssize(values), values.data());
           })
      .def("value",
           [](Probe& probe, py::handle fields, int agent, py::handle state, const py::list& all) {
             Probe::Context context{.state = one_row(state)};
             for (const py::handle other : all) context.agents.push_back(one_row(other));
             return probe.value(one_row(fields), agent, context);
           })
      .def("act_batch",
           [](Probe& probe, Index rows, py::handle fields, py::handle masks, int agent,
              bool deterministic) {
             return to_array(probe.act_batch(rows, row_writer(fields, masks, rows),
                                             {.agent = agent, .deterministic = deterministic}));
           })
      .def("probabilities",
           [](Probe& probe, Index rows, py::handle fields, py::handle masks, int agent) {
             return to_array(probe.probabilities(rows, row_writer(fields, masks, rows), agent));
           })
      .def("predict", [](Probe& probe, Index rows, py::handle fields, py::handle masks, int agent,
                         bool deterministic, const py::dict& carried) {
        NamedTensors arrays = to_tensors(carried);
        const Tensor actions =
            probe.predict(rows, row_writer(fields, masks, rows), arrays.at("state"),
                          arrays.at("episode_start").values<std::uint8_t>(),
                          {.agent = agent, .deterministic = deterministic});
        return py::make_tuple(to_array(actions), to_array(arrays.at("state")));
      });
}

}  // namespace canter::python
