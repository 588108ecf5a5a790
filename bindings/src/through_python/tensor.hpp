#pragma once

#include <optional>

#include "calls.hpp"
#include "canter/core/tensor.hpp"

namespace canter::python::through {

class Tensor;
using Tensors = std::vector<Tensor>;

struct IntArrayRef : std::vector<std::int64_t> {
  using std::vector<std::int64_t>::vector;
  IntArrayRef(std::vector<std::int64_t> values) : vector(std::move(values)) {}

  std::vector<std::int64_t> vec() const { return *this; }
};

/// Canter, NumPy and torch have the same names for these.
struct ScalarType : Constant {};
inline constexpr ScalarType kUInt8{"uint8"};      // NOLINT(*-identifier-naming)
inline constexpr ScalarType kFloat32{"float32"};  // NOLINT(*-identifier-naming)
inline constexpr ScalarType kFloat64{"float64"};  // NOLINT(*-identifier-naming)

template <class T>
struct CppTypeToScalarType {
  static inline const ScalarType value{name_of(dtype_of<T>())};
};

struct MemoryFormat {
  static constexpr Constant Contiguous{"contiguous_format"};  // NOLINT(*-identifier-naming)
  static constexpr Constant ChannelsLast{"channels_last"};    // NOLINT(*-identifier-naming)
};

class Device : public Object {
 public:
  using Object::Object;
  explicit Device(const std::string& name) : Device(call<Device>(package(), "device", name)) {}

  bool is_cpu() const { return attribute<std::string>(handle(), "type") == "cpu"; }
  bool is_cuda() const { return attribute<std::string>(handle(), "type") == "cuda"; }
  bool has_index() const { return attribute<Object>(handle(), "index").defined(); }
};

/// Both are always passed on: the host may have given Python other defaults.
struct TensorOptions {
  TensorOptions(ScalarType type = kFloat32) : scalar_type(type) {}

  TensorOptions dtype(ScalarType type) const { return TensorOptions(type).device(where); }
  TensorOptions device(Device device) const {
    TensorOptions moved = *this;
    moved.where = std::move(device);
    return moved;
  }

  ScalarType scalar_type;
  Device where{std::string("cpu")};
};

inline TensorOptions dtype(ScalarType type) { return type; }

class Tensor : public Object {
 public:
  using Object::Object;

#define CANTER_METHOD(Result, name)                     \
  Result name(const auto&... arguments) const {         \
    return call<Result>(handle(), #name, arguments...); \
  }
  CANTER_METHOD(bool, is_floating_point)
  CANTER_METHOD(std::int64_t, dim)
  CANTER_METHOD(std::int64_t, numel)
  CANTER_METHOD(std::int64_t, size)
  CANTER_METHOD(Tensors, chunk)
  CANTER_METHOD(Tensors, split_with_sizes)
  CANTER_METHOD(Tensors, unbind)
  CANTER_METHOD(Tensor, add_)
  CANTER_METHOD(Tensor, addmm)
  CANTER_METHOD(Tensor, argsort)
  CANTER_METHOD(Tensor, clone)
  CANTER_METHOD(Tensor, contiguous)
  CANTER_METHOD(Tensor, copy_)
  CANTER_METHOD(Tensor, count_nonzero)
  CANTER_METHOD(Tensor, cpu)
  CANTER_METHOD(Tensor, detach)
  CANTER_METHOD(Tensor, flatten)
  CANTER_METHOD(Tensor, index_select)
  CANTER_METHOD(Tensor, lerp_)
  CANTER_METHOD(Tensor, movedim)
  CANTER_METHOD(Tensor, mul_)
  CANTER_METHOD(Tensor, narrow)
  CANTER_METHOD(Tensor, relu_)
  CANTER_METHOD(Tensor, requires_grad_)
  CANTER_METHOD(Tensor, select)
  CANTER_METHOD(Tensor, sigmoid)
  CANTER_METHOD(Tensor, square)
  CANTER_METHOD(Tensor, squeeze)
  CANTER_METHOD(Tensor, sub_)
  CANTER_METHOD(Tensor, sum)
  CANTER_METHOD(Tensor, t)
  CANTER_METHOD(Tensor, tanh)
  CANTER_METHOD(Tensor, tanh_)
  CANTER_METHOD(Tensor, to)
  CANTER_METHOD(Tensor, transpose)
  CANTER_METHOD(Tensor, unsqueeze)
  CANTER_METHOD(Tensor, view_as)
  CANTER_METHOD(Tensor, zero_)
#undef CANTER_METHOD

  Tensor expand(const IntArrayRef& shape) const { return call<Tensor>(handle(), "expand", shape); }
  Tensor new_zeros(const IntArrayRef& shape) const {
    return call<Tensor>(handle(), "new_zeros", shape);
  }
  Tensor permute(const IntArrayRef& axes) const { return call<Tensor>(handle(), "permute", axes); }
  Tensor reshape(const IntArrayRef& shape) const {
    return call<Tensor>(handle(), "reshape", shape);
  }
  Tensor view(const IntArrayRef& shape) const { return call<Tensor>(handle(), "view", shape); }
  Tensor unflatten(std::int64_t axis, const IntArrayRef& shape) const {
    return call<Tensor>(package(), "unflatten", *this, axis, shape);
  }
  Tensor slice(int axis, py::ssize_t start, std::optional<py::ssize_t> end,
               py::ssize_t step) const {
    const py::gil_scoped_acquire gil;
    std::vector slices(axis, py::slice(std::nullopt, std::nullopt, std::nullopt));
    slices.emplace_back(start, end, step);
    return call<Tensor>(handle(), "__getitem__", slices);
  }
  Tensor operator+(const Tensor& other) const { return call<Tensor>(handle(), "add", other); }
  Tensor operator*(const Tensor& other) const { return call<Tensor>(handle(), "mul", other); }

  IntArrayRef sizes() const { return attribute<IntArrayRef>(handle(), "shape"); }
  IntArrayRef strides() const { return call<IntArrayRef>(handle(), "stride"); }
  Device device() const { return attribute<Device>(handle(), "device"); }
  bool is_cpu() const { return attribute<bool>(handle(), "is_cpu"); }
  bool requires_grad() const { return attribute<bool>(handle(), "requires_grad"); }
  Tensor grad() const { return attribute<Tensor>(handle(), "grad"); }

  struct Gradient {
    // NOLINTNEXTLINE(*-unconventional-assign-operator)
    void operator=(const Tensor& value) const { call<void>(of, "__setattr__", "grad", value); }

    py::handle of;
  };
  Gradient mutable_grad() const { return {handle()}; }
  void set_data(const Tensor& value) const { call<void>(handle(), "__setattr__", "data", value); }

  template <class T>
  T item() const {
    return call<T>(handle(), "item");
  }
  template <class T>
  T* data_ptr() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(call<std::uintptr_t>(handle(), "data_ptr"));
  }
  template <class T = void>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }
};

}  // namespace canter::python::through
