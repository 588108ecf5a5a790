#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <functional>
#include <span>
#include <string_view>

#include "canter/core/archive.hpp"
#include "canter/core/json.hpp"
#include "canter/core/named_numbers.hpp"
#include "canter/core/options.hpp"
#include "canter/env/actions.hpp"
#include "canter/env/batch.hpp"

// Values between Python and Canter. Everything here needs the GIL.

namespace canter::python {

namespace py = pybind11;

Json json_of(py::handle value);
py::object python_of(const Json& json);

py::array to_array(const Tensor& tensor);
py::dict to_dict(const NamedNumbers& numbers);
py::dict to_dict(const NamedTensors& tensors);
/// Replaces `numbers` with the entries of a mapping that are single numbers.
void read_numbers(py::handle mapping, NamedNumbers& numbers);
NamedTensors to_tensors(const py::dict& arrays);

/// Calls `save_state` or `load_state`, which give and take packed arrays. False if it saves none.
bool persist_object(py::handle object, const Archive& archive);

/// Writes a tuple with an array for each field, and a mask unless it is None. With `rows`, each has
/// a leading axis of that length, of which `index` is taken.
void write_observation(py::handle fields, py::handle mask, ObservationWriter out, Index rows = -1,
                       Index index = 0);
void write_mask(py::handle mask, ObservationWriter out, Index rows = -1, Index index = 0);

/// As `write_observation` with `rows`, for a caller who writes them all: arrays are checked once.
/// It lets Ctrl-C through.
std::function<void(Index row, ObservationWriter out)> row_writer(py::handle fields,
                                                                 py::handle masks, Index rows);

/// Copies of all its rows, nested as the space is.
py::object read_table(const Observations& table);

/// Stacked copies, nested as the space is. The rows must have equal spaces. Unless they are to
/// be `exact`, float64 is narrowed to the float32 that a network of the caller's would take.
py::object read_observations(const Batch& batch, std::span<const int> rows, bool final_if_ended,
                             bool exact);
/// Row numbers, from numbers, a boolean mask, or None for those that must act.
std::vector<int> read_rows(const Batch& batch, py::handle rows);
py::object read_masks(const Batch& batch, std::span<const int> rows);

/// An int for a Discrete space, and otherwise an array of the layout's shape.
py::object read_action(const ActionLayout& layout, Action action);
/// Stacked if the rows have equal spaces, and otherwise a list.
py::object read_actions(const Batch& batch, std::span<const int> rows, const Actions& actions);
/// Refuses an action that is outside its space or illegal. Those in a Box are clipped. A Dict's or
/// a Tuple's may be nested, or one array of all its numbers.
void write_actions(py::handle values, const Batch& batch, std::span<const int> rows,
                   Actions& actions);

/// Each option's name, Python type, default and help.
template <class Options>
py::list describe_options() {
  py::list described;
  Options defaults;
  for (const Option& option : defaults.fields()) {
    described.append(
        py::make_tuple(option.name(), option.type(), python_of(option.get()), option.help()));
  }
  return described;
}

}  // namespace canter::python
