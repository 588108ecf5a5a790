#pragma once

#include <pybind11/numpy.h>

#include "../tensor.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are libtorch's
namespace canter::python::through {

#define CANTER_FUNCTION(Result, name) \
  Result name(const auto&... arguments) { return call<Result>(package(), #name, arguments...); }
CANTER_FUNCTION(Tensor, conv2d)
CANTER_FUNCTION(Tensor, empty_like)
CANTER_FUNCTION(Tensor, gru_cell)
CANTER_FUNCTION(Tensor, stack)
CANTER_FUNCTION(Tensor, zeros_like)
CANTER_FUNCTION(Tensors, _foreach_norm)
CANTER_FUNCTION(Tensors, _foreach_sqrt)
CANTER_FUNCTION(void, _foreach_addcdiv_)
CANTER_FUNCTION(void, _foreach_addcmul_)
CANTER_FUNCTION(void, _foreach_mul_)
CANTER_FUNCTION(void, _foreach_zero_)
#undef CANTER_FUNCTION

auto gru(const auto&... arguments) {
  const auto results = call<Tensors>(package(), "gru", arguments...);
  return std::tuple(results[0], results[1]);
}
auto lstm(const auto&... arguments) {
  const auto results = call<Tensors>(package(), "lstm", arguments...);
  return std::tuple(results[0], results[1], results[2]);
}
auto lstm_cell(const auto&... arguments) {
  const auto results = call<Tensors>(package(), "lstm_cell", arguments...);
  return std::tuple(results[0], results[1]);
}

inline Tensor cat(const Tensors& parts, int axis = 0) {
  return call<Tensor>(package(), "cat", parts, axis);
}
inline Tensor layer_norm(const Tensor& x, const IntArrayRef& shape, const Tensor& gain,
                         const Tensor& bias, double epsilon) {
  return call<Tensor>(package(), "layer_norm", x, shape, gain, bias, epsilon);
}
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const py::gil_scoped_acquire gil;
  return call<Tensor>(package().attr("nn").attr("functional"), "linear", x, weight, bias);
}

inline void _foreach_add_(const Tensors& values, double term) {
  call<void>(package(), "_foreach_add_", values, term);
}
inline void _foreach_add_(const Tensors& values, const Tensors& terms, double scale) {
  call<void>(package(), "_foreach_add_", values, terms, Keyword{"alpha", scale});
}
inline void _fused_adam_(const Tensors& values, const Tensors& gradients, const Tensors& means,
                         const Tensors& squares, const Tensors& largest, const Tensors& steps,
                         double lr, double beta1, double beta2, double weight_decay, double eps,
                         bool amsgrad, bool maximize) {
  call<void>(package(), "_fused_adam_", values, gradients, means, squares, largest, steps,
             Keyword{"lr", lr}, Keyword{"beta1", beta1}, Keyword{"beta2", beta2},
             Keyword{"weight_decay", weight_decay}, Keyword{"eps", eps},
             Keyword{"amsgrad", amsgrad}, Keyword{"maximize", maximize});
}

Tensor make(const char* factory, const TensorOptions& options, const auto&... arguments) {
  return call<Tensor>(package(), factory, arguments..., Keyword{"dtype", options.scalar_type},
                      Keyword{"device", options.where});
}
inline Tensor empty(const IntArrayRef& shape, const TensorOptions& options,
                    Constant order = MemoryFormat::Contiguous) {
  return make("empty", options, shape, Keyword{"memory_format", order});
}
inline Tensor full(const IntArrayRef& shape, double value, const TensorOptions& options) {
  return make("full", options, shape, value);
}
inline Tensor ones(const IntArrayRef& shape, const TensorOptions& options) {
  return make("ones", options, shape);
}
inline Tensor zeros(const IntArrayRef& shape, const TensorOptions& options = {}) {
  return make("zeros", options, shape);
}
inline Tensor randint(std::int64_t end, const IntArrayRef& shape) {
  return make("randint", ScalarType{"int64"}, end, shape);
}
inline Tensor tensor(const std::vector<std::int64_t>& values) {
  return make("tensor", ScalarType{"int64"}, values);
}

/// Strides count elements. None at all are those of a contiguous array.
inline Tensor from_blob(void* data, const IntArrayRef& shape, IntArrayRef strides,
                        ScalarType type) {
  const py::gil_scoped_acquire gil;
  const py::dtype element{std::string(type.name)};
  for (std::int64_t& stride : strides) stride *= element.itemsize();
  const py::handle owner = package();  // without one, the array would be a copy
  return Tensor(package().attr("from_numpy")(py::array(element, shape, strides, data, owner)));
}
inline Tensor from_blob(void* data, const IntArrayRef& shape, ScalarType type) {
  return from_blob(data, shape, {}, type);
}

class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : previous_(call<bool>(package(), "is_grad_enabled")) {
    set(enabled);
  }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { set(previous_); }

 private:
  static void set(bool enabled) {
    const With no_python{"DisableTorchFunction"};  // a default device is a mode written in Python
    package().attr("_C").attr("_set_grad_enabled")(enabled);
  }

  py::gil_scoped_acquire gil_;  // as in With
  bool previous_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

}  // namespace canter::python::through
// NOLINTEND(bugprone-reserved-identifier)
