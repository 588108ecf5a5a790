#pragma once

#include "../types.h"

namespace canter::python::through::nn {

template <class Value>
struct Item {
  const std::string& key() const { return name; }
  const Value& value() const { return held; }

  std::string name;
  Value held;
};

template <class Value>
struct OrderedDict : std::vector<Item<Value>> {
  bool contains(const std::string& name) const { return find(name) != this->end(); }
  const Value& operator[](const std::string& name) const { return find(name)->held; }

  std::vector<Value> values() const {
    const auto held = std::views::transform(*this, &Item<Value>::held);
    return {held.begin(), held.end()};
  }

 private:
  auto find(const std::string& name) const {
    return std::ranges::find(*this, name, &Item<Value>::name);
  }
};

/// A tree of named tensors. It is no module of Python's.
class Module {
 public:
  virtual ~Module() = default;

  Tensor register_parameter(std::string name, const Tensor& value, bool requires_grad = true) {
    parameters_.push_back({std::move(name), value});
    return value.requires_grad_(requires_grad);
  }
  Tensor register_buffer(std::string name, const Tensor& value) {
    buffers_.push_back({std::move(name), value});
    return value;
  }
  template <class Child>
  std::shared_ptr<Child> register_module(std::string name, std::shared_ptr<Child> child) {
    children_.push_back({std::move(name), child});
    return child;
  }

  const OrderedDict<std::shared_ptr<Module>>& named_children() const { return children_; }
  OrderedDict<Tensor> named_parameters() const { return gathered(&Module::parameters_); }
  OrderedDict<Tensor> named_buffers() const { return gathered(&Module::buffers_); }
  Tensors parameters() const { return named_parameters().values(); }
  Tensors buffers() const { return named_buffers().values(); }

  virtual void to(const Device& device) {
    for (const auto& child : children_) child.held->to(device);
    for (const auto* own : {&parameters_, &buffers_}) {
      for (const auto& item : *own) item.held.set_data(item.held.detach().to(device));
    }
  }

  void train(bool is_on) {
    for (const auto& child : children_) child.held->train(is_on);
    is_training_ = is_on;
  }
  void eval() { train(false); }
  bool is_training() const { return is_training_; }

 private:
  OrderedDict<Tensor> gathered(OrderedDict<Tensor> Module::* kind) const {
    OrderedDict<Tensor> all = this->*kind;
    for (const auto& [name, child] : children_) {
      for (const auto& [path, value] : child->gathered(kind))
        all.push_back({fmt::format("{}.{}", name, path), value});
    }
    return all;
  }

  OrderedDict<Tensor> parameters_;
  OrderedDict<Tensor> buffers_;
  OrderedDict<std::shared_ptr<Module>> children_;
  bool is_training_ = true;
};

}  // namespace canter::python::through::nn
