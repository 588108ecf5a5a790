#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/autograd/python_variable.h>

#include "bind.hpp"
#include "canter/core/machine.hpp"
#include "canter/torch/distributed.hpp"
#include "canter/torch/factory.hpp"
#include "canter/torch/module.hpp"

// Tensors cross by THPVariable's plain functions, since torch may be built with another pybind11.
namespace canter::python {
namespace {

torch::Tensor unpack(py::handle tensor) { return THPVariable_Unpack(tensor.ptr()); }

/// Stands for a ModuleBridge of canter/_networks/modules.py, and holds the same tensors as its
/// module.
class PythonModule final : public torch::nn::Module {
 public:
  explicit PythonModule(const py::object& bridge) : bridge_(shared(bridge)) {
    for (const py::handle entry : bridge.attr("state")()) {
      const auto [path, tensor, is_parameter] =
          entry.cast<std::tuple<std::vector<std::string>, py::object, bool>>();
      torch::nn::Module* owner = this;
      for (const std::string& name : std::span(path).first(path.size() - 1)) {
        if (!owner->named_children().contains(name))
          owner->register_module(name, std::make_shared<torch::nn::Module>());
        owner = owner->named_children()[name].get();
      }
      const torch::Tensor value = unpack(tensor);
      is_parameter ? owner->register_parameter(path.back(), value, value.requires_grad())
                   : owner->register_buffer(path.back(), value);
    }
  }

  libtorch::Module::Tensors forward(const libtorch::Module::Tensors& inputs) {
    const py::gil_scoped_acquire gil;
    py::list given;
    for (const torch::Tensor& input : inputs)
      given.append(py::reinterpret_steal<py::object>(THPVariable_Wrap(input)));
    libtorch::Module::Tensors outputs;
    for (const py::handle output : bridge_->attr("forward")(given, is_training()))
      outputs.push_back(unpack(output));
    return outputs;
  }

 private:
  std::shared_ptr<py::object> bridge_;
};

Engine module_engine(const py::function& make_bridge, const std::string& device, bool is_encoder) {
  const auto make = [make_bridge = shared(make_bridge)](const NetworkSpec& spec) {
    const py::gil_scoped_acquire gil;
    const auto module = std::make_shared<PythonModule>((*make_bridge)(spec.to_json().dump()));
    return libtorch::Module(module,
                            [module](const auto& inputs) { return module->forward(inputs); });
  };
  return {is_encoder ? libtorch::encoder_factory(make, device) : libtorch::factory(make, device)};
}

}  // namespace
}  // namespace canter::python

PYBIND11_MODULE(_torch, module) {
  module.doc() = "Canter's libtorch engine. Import torch first, so that its libraries are loaded.";
  module.def("engine", [](const std::string& device) {
    return canter::python::Engine{canter::libtorch::factory(device)};
  });
  module.def("ranks", [](const std::string& group, const std::string& device) {
    return canter::python::Ranks{canter::libtorch::communicator(group, device)};
  });
  module.def("module_engine", canter::python::module_engine);
  module.def("with_threads", [](int threads, const pybind11::function& work) {
    const canter::libtorch::ThreadScope scope(std::min(threads, canter::usable_cores()));
    return work();
  });
}
