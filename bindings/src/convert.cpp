#include "convert.hpp"

#include <climits>
#include <cmath>

#include "canter/env/policy.hpp"

namespace canter::python {
namespace {

constexpr int max_json_depth = 80;

std::string type_name(py::handle value) { return py::str(py::type::of(value).attr("__name__")); }

Shape shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

Shape with_rows(Index rows, Shape shape) {
  shape.insert(shape.begin(), rows);
  return shape;
}

/// Axes of length 1 do not count, so 3 is as good as [3].
bool has_shape(const py::array& array, Index rows, const Shape& shape) {
  const auto long_axes = std::views::filter([](Index length) { return length != 1; });
  auto given = std::span(array.shape(), array.ndim());
  if (rows >= 0) {
    if (given.empty() || given[0] != rows) return false;
    given = given.subspan(1);
  }
  return std::ranges::equal(given | long_axes, shape | long_axes);
}

/// `value` as an array of real numbers with this shape. `what()` names it in an error.
template <class What>
py::array numbers_in(py::handle value, Index rows, const Shape& shape, What what) {
  py::array array = py::array::ensure(value);
  if (!array || std::string_view("fiub").find(array.dtype().kind()) == std::string_view::npos) {
    fail("{} must be numbers, not {}", what(),
         py::isinstance<py::array>(value) ? std::string(py::str(value.attr("dtype")))
                                          : type_name(value));
  }
  if (!has_shape(array, rows, shape)) {
    fail("{} has the shape {}, but its space has {}", what(), shape_of(array),
         rows < 0 ? shape : with_rows(rows, shape));
  }
  return array;
}

/// Visits the `index`th run of `size` elements, in its own type if that is T and else as doubles.
template <class T, class Visit>
void visit_row(const py::array& array, Index rows, Index index, Index size, Visit visit) {
  if (py::isinstance<py::array_t<T, py::array::c_style>>(array)) {
    return visit(std::span(static_cast<const T*>(array.data()) + index * size, size));
  }
  const py::object row = rows < 0 ? py::object(array) : py::object(array[py::int_(index)]);
  if (py::isinstance<py::array_t<T>>(array)) {  // a view, such as a screen's colours in reverse
    const py::array_t<T, py::array::c_style> packed(row);
    return visit(std::span(packed.data(), size));
  }
  const py::array_t<double, py::array::c_style | py::array::forcecast> wide(row);
  visit(std::span(wide.data(), size));
}

template <class T>
void copy_mask(std::span<const T> flags, ObservationWriter out) {
  for (std::size_t i = 0; const T flag : flags) {
    if (flag != T{0} && flag != T{1}) fail("an action mask holds only 0 and 1, not {}", +flag);
    out.mask()[i++] = static_cast<std::uint8_t>(flag);
  }
}

using RowWriter = std::function<void(Index row, ObservationWriter out)>;

/// Calls `write(its row, out)`: with no call to Python if the array is plain and one of `Types`.
template <class... Types, class Write>
RowWriter writer_of(const py::array& array, Index size, Write write) {
  RowWriter writer = [=](Index row, ObservationWriter out) {
    visit_row<double>(array, array.shape(0), row, size, [&](auto values) { write(values, out); });
  };
  const auto read_as = [&]<class T>(T /*zero*/) {
    if (!py::isinstance<py::array_t<T, py::array::c_style>>(array)) return;
    writer = [=](Index row, ObservationWriter out) {
      write(std::span(static_cast<const T*>(array.data()) + row * size, size), out);
    };
  };
  (read_as(Types{}), ...);
  return writer;
}

std::vector<RowWriter> writers_for(const Observations& table, py::handle fields, py::handle masks,
                                   Index rows) {
  std::vector<RowWriter> writers;
  for (int i = 0; i < std::ssize(table.fields); ++i) {
    const Space& space = table.fields[i].second;
    const py::array array = numbers_in(py::object(fields[py::int_(i)]), rows, space.shape(),
                                       [&] { return table.describe("the observation", i); });
    writers.push_back(writer_of<float, double, std::uint8_t, std::int32_t, std::int64_t>(
        array, space.size(),
        [i](auto values, ObservationWriter out) { out.array(i).set(values); }));
  }
  if (masks.is_none()) return writers;
  const Index width = table.masks.width();
  if (width == 0) fail("masks need discrete actions");
  writers.push_back(writer_of<bool, std::int8_t, std::uint8_t, std::int64_t, float>(
      numbers_in(masks, rows, {width}, [] { return "the action mask"; }), width,
      [](auto flags, ObservationWriter out) { copy_mask(flags, out); }));
  return writers;
}

py::array new_array(DType dtype, const Shape& shape) {
  return visit_dtype(dtype,
                     [&](auto zero) -> py::array { return py::array_t<decltype(zero)>(shape); });
}

const AgentSpec& agent_of(const Batch& batch, int row) {
  if (row < 0 || row >= batch.rows()) fail("a batch of {} rows has no row {}", batch.rows(), row);
  return batch.spec().agents[batch.layout()[row].agent];
}

/// One array of the rows' table, stacked.
template <class Pick>
py::array stack(const Batch& batch, std::span<const int> rows, bool final_if_ended, Pick pick) {
  const int model = rows.empty() ? 0 : rows[0];
  const AgentSpec& agent = agent_of(batch, model);
  const Tensor& like = pick(batch.observation(model).table());
  Shape shape = like.shape();
  shape[0] = std::ssize(rows);
  py::array array = new_array(like.dtype(), shape);
  const Index row_bytes = like.width() * size_of(like.dtype());
  for (auto* out = static_cast<std::byte*>(array.mutable_data()); const int row : rows) {
    if (!agent_of(batch, row).has_spaces_of(agent)) {
      fail("rows {} and {} have different spaces, so ask for them apart", rows[0], row);
    }
    const bool is_final = final_if_ended && batch.ended(row);
    if (!is_final && !batch.must_act(row)) fail("row {} has no observation in this step", row);
    const Observation seen = batch.observation(row, is_final ? Moment::final : Moment::current);
    out = std::copy_n(&pick(seen.table()).bytes()[seen.row() * row_bytes], row_bytes, out);
  }
  return array;
}

template <class Next>
py::object nest(const Space& space, Next& next) {
  if (space.is_array()) return next();
  py::dict entries;
  for (const auto& [key, entry] : space.entries()) entries[py::str(key)] = nest(entry, next);
  if (space.kind() == Space::Kind::dict) return entries;
  return py::tuple(entries.attr("values")());
}

DType action_type(const ActionLayout& layout) {
  return is_real(layout.dtype()) ? layout.dtype() : DType::int64;
}

/// Into a row of an array of that type.
void copy_action(Action action, py::array& array, Index row) {
  const auto copy = [&]<class T>(T* out) {
    for (Index i = 0; i < action.size(); ++i)
      out[row * action.size() + i] = static_cast<T>(action[i]);
  };
  if (action.is_discrete()) return copy(static_cast<std::int64_t*>(array.mutable_data()));
  if (array.itemsize() == sizeof(double)) return copy(static_cast<double*>(array.mutable_data()));
  copy(static_cast<float*>(array.mutable_data()));
}

/// Appends the numbers of an action, or of one of its entries.
template <class What>
void flatten(py::handle value, const Space& space, const What& what, std::vector<double>& numbers) {
  if (space.is_array() || py::isinstance<py::array>(value)) {
    const Shape shape = space.is_array() ? space.shape() : Shape{space.size()};
    return visit_row<double>(
        numbers_in(value, -1, shape, what), -1, 0, space.size(),
        [&](auto given) { numbers.insert(numbers.end(), given.begin(), given.end()); });
  }
  const bool is_dict = space.kind() == Space::Kind::dict;
  if (!(is_dict ? py::isinstance<py::dict>(value) : py::isinstance<py::sequence>(value)) ||
      py::len(value) != space.entries().size())
    fail("{} must have the entries of {}, unlike {}", what(), space.describe(),
         std::string(py::repr(value)));
  for (int i = 0; const auto& [key, entry] : space.entries()) {
    if (is_dict && !value.contains(key)) fail("{} has no entry '{}'", what(), key);
    flatten(py::object(value[is_dict ? py::cast(key) : py::cast(i++)]), entry, what, numbers);
  }
}

void write_action(py::handle value, const Batch& batch, int row, Actions& actions) {
  const Space& space = agent_of(batch, row).action;
  const auto what = [&] { return fmt::format("the action ({})", batch.where(row)); };
  std::vector<double> numbers;
  flatten(value, space, what, numbers);
  for (Index i = 0; const ActionLayout::Part& part : actions.layout(row).parts()) {
    const double given = numbers[i];
    const bool is_integer = std::abs(given) <= INT_MAX && given == std::floor(given);
    if (part.is_choice() && !is_integer)
      fail("{} holds {}, which is outside {}", what(), given, space.describe());
    actions.set_number(row, i++, part.is_choice() ? given : part.nearest(given));
  }
  batch.check_action(row, actions[row]);
}

Json json_at(int depth, py::handle value) {
  if (depth > max_json_depth) fail("a value nests more than {} deep", max_json_depth);
  if (value.is_none()) return nullptr;
  if (py::isinstance<py::bool_>(value)) return value.cast<bool>();
  if (py::isinstance<py::float_>(value)) return value.cast<double>();
  if (py::isinstance<py::str>(value)) return value.cast<std::string>();
  if (py::isinstance<py::int_>(value)) {
    const bool fits = value.attr("bit_length")().cast<int>() < 64;
    return fits ? Json(value.cast<std::int64_t>())
                : Json(py::float_(py::str(value)).cast<double>());
  }
  if (py::hasattr(value, "tolist")) return json_at(depth + 1, value.attr("tolist")());  // NumPy's
  if (py::hasattr(value, "to_json")) return json_at(depth + 1, value.attr("to_json")());
  if (py::isinstance<py::dict>(value)) {
    Json json = Json::object();
    for (const auto [key, entry] : value.cast<py::dict>()) {
      json[std::string(py::str(key))] = json_at(depth + 1, entry);
    }
    return json;
  }
  // Anything else goes as its description, so that the error names the option that it was given to.
  if (!py::isinstance<py::sequence>(value)) return std::string(py::repr(value));
  Json json = Json::array();
  for (const py::handle entry : value) json.push_back(json_at(depth + 1, entry));
  return json;
}

}  // namespace

Json json_of(py::handle value) { return json_at(0, value); }

py::object python_of(const Json& json) {
  return py::module_::import("json").attr("loads")(json.dump());
}

py::array to_array(const Tensor& tensor) {
  py::array array = new_array(tensor.dtype(), tensor.shape());
  std::ranges::copy(tensor.bytes(), static_cast<std::byte*>(array.mutable_data()));
  return array;
}

py::dict to_dict(const NamedNumbers& numbers) {
  py::dict dict;
  for (const auto& [name, value] : numbers) dict[py::str(name)] = value;
  return dict;
}

py::dict to_dict(const NamedTensors& tensors) {
  py::dict dict;
  for (const auto& [name, tensor] : tensors) dict[py::str(name)] = to_array(tensor);
  return dict;
}

void read_numbers(py::handle mapping, NamedNumbers& numbers) {
  numbers.clear();
  if (!py::isinstance<py::dict>(mapping)) return;
  for (const auto [key, value] : py::reinterpret_borrow<py::dict>(mapping)) {
    if (!py::isinstance<py::str>(key) || PyNumber_Check(value.ptr()) == 0) continue;
    if (py::isinstance<py::array>(value) && value.cast<py::array>().ndim() > 0) continue;
    const double number = PyFloat_AsDouble(value.ptr());
    if (PyErr_Occurred() != nullptr) {
      PyErr_Clear();  // not a real number after all
    } else {
      numbers[key.cast<std::string_view>()] = number;
    }
  }
}

NamedTensors to_tensors(const py::dict& arrays) {
  NamedTensors tensors;
  for (const auto [key, value] : arrays) {
    const auto array = py::array::ensure(value, py::array::c_style);
    const auto name = key.cast<std::string>();
    for (const DType dtype : {DType::uint8, DType::int32, DType::int64, DType::uint64,
                              DType::float32, DType::float64}) {
      if (!array || !array.dtype().equal(new_array(dtype, {0}).dtype())) continue;
      Tensor& tensor = tensors[name] = Tensor(dtype, shape_of(array));
      std::copy_n(static_cast<const std::byte*>(array.data()), array.nbytes(),
                  tensor.bytes().begin());
    }
    if (!tensors.contains(name)) fail("'{}' is not an array of a type that can be saved", name);
  }
  return tensors;
}

bool persist_object(py::handle object, const Archive& archive) {
  if (archive.is_loading()) {
    NamedTensors tensors;
    for (const std::string& name : archive.names()) tensors[name] = archive.read(name);
    return object.attr("load_state")(to_dict(tensors)).cast<bool>();
  }
  const py::object state = object.attr("save_state")();
  if (state.is_none()) return false;
  for (auto& [name, tensor] : to_tensors(state)) archive(name, tensor);
  return true;
}

void write_observation(py::handle fields, py::handle mask, ObservationWriter out, Index rows,
                       Index index) {
  const Observations& table = out.table();
  const auto arrays = py::reinterpret_borrow<py::object>(fields).cast<py::tuple>();
  for (int i = 0; i < std::ssize(table.fields); ++i) {
    const Space& space = table.fields[i].second;
    const py::array array = numbers_in(py::object(arrays[i]), rows, space.shape(),
                                       [&] { return table.describe("the observation", i); });
    visit_dtype(space.dtype(), [&](auto zero) {
      visit_row<decltype(zero)>(array, rows, index, space.size(),
                                [&](auto row) { out.array(i).set(row); });
    });
  }
  if (!mask.is_none() && table.masks.width() > 0) write_mask(mask, out, rows, index);
}

void write_mask(py::handle mask, ObservationWriter out, Index rows, Index index) {
  const Index width = out.table().masks.width();
  const py::array array = numbers_in(mask, rows, {width}, [] { return "the action mask"; });
  visit_row<std::int8_t>(array, rows, index, width, [&](auto row) { copy_mask(row, out); });
}

RowWriter row_writer(py::handle fields, py::handle masks, Index rows) {
  return [=, parts = std::vector<RowWriter>()](Index row, ObservationWriter out) mutable {
    if (row % 256 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (parts.empty()) parts = writers_for(out.table(), fields, masks, rows);
    for (const RowWriter& part : parts) part(row, out);
  };
}

py::object read_table(const Observations& table) {
  auto next = [&, field = std::size_t{0}]() mutable { return to_array(table.arrays[field++]); };
  return nest(table.space, next);
}

py::object read_observations(const Batch& batch, std::span<const int> rows, bool final_if_ended,
                             bool exact) {
  auto next = [&, field = std::size_t{0}]() mutable -> py::object {
    py::array array = stack(
        batch, rows, final_if_ended,
        [i = field++](const Observations& table) -> const Tensor& { return table.arrays[i]; });
    if (exact || !py::isinstance<py::array_t<double>>(array)) return array;
    return array.attr("astype")("float32");
  };
  return nest(agent_of(batch, rows.empty() ? 0 : rows[0]).observation, next);
}

std::vector<int> read_rows(const Batch& batch, py::handle rows) {
  std::vector<int> numbers;
  if (rows.is_none()) {
    acting_rows(batch, numbers);
    return numbers;
  }
  // NumPy's own rules for a mask, for a list of numbers and for what is out of range.
  const py::object all = py::module_::import("numpy").attr("arange")(batch.rows());
  const auto picked = all[rows].cast<py::array_t<int, py::array::c_style | py::array::forcecast>>();
  return {picked.data(), picked.data() + picked.size()};
}

py::object read_masks(const Batch& batch, std::span<const int> rows) {
  if (!batch.spec().masked) return py::none();
  return stack(batch, rows, false,
               [](const Observations& table) -> const Tensor& { return table.masks; })
      .attr("astype")("bool");
}

py::object read_action(const ActionLayout& layout, Action action) {
  if (layout.space().kind() == Space::Kind::discrete) return py::int_(action.choice());
  py::array array = new_array(action_type(layout), layout.shape());
  copy_action(action, array, 0);
  return array;
}

py::object read_actions(const Batch& batch, std::span<const int> rows, const Actions& actions) {
  const Space& space = agent_of(batch, rows.empty() ? 0 : rows[0]).action;
  if (!std::ranges::all_of(rows, [&](int row) { return agent_of(batch, row).action == space; })) {
    py::list list;
    for (const int row : rows) list.append(read_action(actions.layout(row), actions[row]));
    return list;
  }
  const ActionLayout& layout = actions.layout(rows.empty() ? 0 : rows[0]);
  py::array array = new_array(action_type(layout), with_rows(std::ssize(rows), layout.shape()));
  for (Index i = 0; const int row : rows) copy_action(actions[row], array, i++);
  return array;
}

void write_actions(py::handle values, const Batch& batch, std::span<const int> rows,
                   Actions& actions) {
  const auto list = py::hasattr(values, "__array__") ? values.attr("__array__")()
                                                     : py::reinterpret_borrow<py::object>(values);
  if (!py::isinstance<py::sequence>(list)) {
    fail("actions must be a sequence with one for each of {} rows, not {}", rows.size(),
         type_name(values));
  }

  if (py::len(list) != rows.size()) {
    fail("{} rows must act, but there are {} actions", rows.size(), py::len(list));
  }
  for (std::size_t i = 0; i < rows.size(); ++i)
    write_action(py::object(list[py::int_(i)]), batch, rows[i], actions);
}

}  // namespace canter::python
