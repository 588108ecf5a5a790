#include "bind.hpp"
#include "canter/core/machine.hpp"
#include "canter/torch/module.hpp"
#include "torch/group.hpp"

namespace canter::python {
namespace {

using through::call, through::Object, through::Tensors;

/// Stands for a ModuleBridge of canter/_networks/modules.py, and holds the same tensors as its
/// module.
class PythonModule final : public torch::nn::Module {
 public:
  explicit PythonModule(const py::object& bridge) : bridge_(bridge) {
    for (const py::handle entry : bridge.attr("state")()) {
      const auto [path, tensor, is_parameter] =
          entry.cast<std::tuple<std::vector<std::string>, py::object, bool>>();
      torch::nn::Module* owner = this;
      for (const std::string& name : std::span(path).first(path.size() - 1)) {
        if (!owner->named_children().contains(name))
          owner->register_module(name, std::make_shared<torch::nn::Module>());
        owner = owner->named_children()[name].get();
      }
      const torch::Tensor value(tensor);
      is_parameter ? owner->register_parameter(path.back(), value, value.requires_grad())
                   : owner->register_buffer(path.back(), value);
    }
  }

  Tensors forward(const Tensors& inputs) {
    const py::gil_scoped_acquire gil;
    return through::from_python<Tensors>(
        bridge_.handle().attr("forward")(through::to_python(inputs), is_training()));
  }

 private:
  Object bridge_;
};

class PythonGroup final : public libtorch::GroupCommunicator {
 public:
  PythonGroup(const py::object& group, const py::object& store, const std::string& device)
      : GroupCommunicator(device),
        group_(group),
        store_(store),
        rank_(call<int>(group, "rank")),
        size_(call<int>(group, "size")) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void announce(const std::string& event) override {
    call<void>(store_.handle(), "set", key_of(event), "1");
  }

  void wait_for(const std::string& event) override try {
    call<void>(store_.handle(), "wait", std::array{key_of(event)});
  } catch (const through::Error& error) {
    // The store may have ended with rank 0, which owes nothing more.
    const py::gil_scoped_acquire gil;
    if (!error.matches(through::package().attr("distributed").attr("DistNetworkError"))) throw;
  }

 private:
  void send(const torch::Tensor& values, int to) override { run("send", values, to, tag); }
  void receive(const torch::Tensor& values, int from) override { run("recv", values, from, tag); }
  void sum_over_all(const torch::Tensor& values) override { run("allreduce", values); }
  void send_to_all(const torch::Tensor& values) override { run("broadcast", values); }

  void run(const char* operation, const torch::Tensor& values, auto... rest) const {
    call<void>(call<Object>(group_.handle(), operation, Tensors{values}, rest...).handle(), "wait");
  }

  Object group_;
  Object store_;
  int rank_;
  int size_;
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

void bind_torch(py::module_& module) {
  module.def("torch_engine",
             [](const std::string& device) { return Engine{libtorch::factory(device)}; });
  module.def("module_engine", module_engine);
  module.def("torch_ranks",
             [](const py::object& group, const py::object& store, const std::string& device) {
               return Ranks{std::make_shared<PythonGroup>(group, store, device)};
             });
  module.def("with_torch_threads", [](int threads, const py::function& work) {
    const libtorch::ThreadScope scope(std::min(threads, usable_cores()));
    return work();
  });
}

}  // namespace canter::python
