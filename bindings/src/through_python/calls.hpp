#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "bind.hpp"

// libtorch's binary interface changes with each minor version, and its Python interface does not.
// So the package links no libtorch: it compiles lib/src/torch against the headers in this folder,
// which declare the part of libtorch that the engine uses and pass each call on to Python's
// `torch`.

namespace canter::python::through {

/// A Python object that code without the GIL may copy and drop. None is undefined.
class Object {
 public:
  Object() = default;
  explicit Object(const py::object& object) : held_(object.is_none() ? nullptr : shared(object)) {}

  bool defined() const { return held_ != nullptr; }
  py::handle handle() const { return held_ ? held_->ptr() : Py_None; }

 private:
  std::shared_ptr<py::object> held_;
};

/// A value of the package, such as `torch.float32`.
struct Constant {
  bool operator==(const Constant&) const = default;

  std::string_view name;
};

template <class T>
struct Keyword {
  const char* name;
  const T& value;
};
template <class T>
Keyword(const char*, const T&) -> Keyword<T>;

/// A RuntimeError, which is what Python makes of a c10::Error. It goes back to Python as it came.
class Error : public py::error_already_set {
 public:
  explicit Error(const py::error_already_set& error)
      : py::error_already_set(error), message_(std::make_shared<std::string>(py::str(value()))) {}

  const char* what_without_backtrace() const { return message_->c_str(); }

 private:
  std::shared_ptr<const std::string> message_;
};

inline py::handle package() {
  const py::gil_scoped_acquire gil;
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> module;
  return module.call_once_and_store_result([] { return py::module_::import("torch"); })
      .get_stored();
}

template <class T>
auto to_python(const T& value) {
  if constexpr (std::derived_from<T, Object>) {
    return value.handle();
  } else if constexpr (std::derived_from<T, Constant>) {
    return py::getattr(package(), py::str(value.name));
  } else if constexpr (std::ranges::sized_range<T> && !std::convertible_to<T, std::string>) {
    py::tuple items(std::ranges::size(value));
    for (std::size_t i = 0; const auto& item : value) items[i++] = to_python(item);
    return items;
  } else {
    return value;
  }
}

template <class T>
py::arg_v to_python(const Keyword<T>& keyword) {
  return py::arg(keyword.name) = to_python(keyword.value);
}

template <class T>
T from_python(const py::object& value) {
  if constexpr (std::derived_from<T, Object>) {
    return T(value);
  } else if constexpr (std::ranges::range<T> && !std::same_as<T, std::string>) {
    T items;
    for (const py::handle item : value)
      items.push_back(
          from_python<typename T::value_type>(py::reinterpret_borrow<py::object>(item)));
    return items;
  } else if constexpr (!std::is_void_v<T>) {
    return value.cast<T>();
  }
}

/// `owner.name(arguments...)`, from any thread.
template <class Result, class... Arguments>
Result call(py::handle owner, const char* name, const Arguments&... arguments) {
  const py::gil_scoped_acquire gil;
  try {
    return from_python<Result>(owner.attr(name)(to_python(arguments)...));
  } catch (const py::error_already_set& error) {
    if (error.matches(PyExc_RuntimeError)) throw Error(error);
    throw;
  }
}

template <class Result>
Result attribute(py::handle owner, const char* name) {
  const py::gil_scoped_acquire gil;
  return from_python<Result>(owner.attr(name));
}

/// A `with` block of one of `torch._C`'s guards. The public ones wrap these in Python code, which
/// Ctrl-C could cut short. It keeps the GIL, so that the calls within need not each take it.
class With {
 public:
  template <class... Arguments>
  explicit With(const char* guard, const Arguments&... arguments)
      : guard_(package().attr("_C").attr(guard)(arguments...)) {
    guard_.attr("__enter__")();
  }
  With(const With&) = delete;
  With& operator=(const With&) = delete;
  ~With() { guard_.attr("__exit__")(py::none(), py::none(), py::none()); }

 private:
  py::gil_scoped_acquire gil_;
  py::object guard_;
};

}  // namespace canter::python::through

namespace torch = canter::python::through;
namespace c10 = canter::python::through;
