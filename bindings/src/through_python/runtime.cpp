#include "torch/runtime.hpp"

namespace canter::libtorch {
namespace {

using torch::attribute, torch::call, torch::Keyword, torch::Object, torch::package;

class SeededPythonGenerator {
 public:
  explicit SeededPythonGenerator(std::uint64_t seed)
      : state_(call<Object>(generator_.handle(), "get_state")) {
    call<void>(generator_.handle(), "manual_seed", seed);
  }
  SeededPythonGenerator(const SeededPythonGenerator&) = delete;
  SeededPythonGenerator& operator=(const SeededPythonGenerator&) = delete;
  ~SeededPythonGenerator() { call<void>(generator_.handle(), "set_state", state_); }

 private:
  Object generator_ = attribute<Object>(package(), "default_generator");
  Object state_;
};

struct PlainPythonModes {
  ~PlainPythonModes() { call<void>(package(), "clear_autocast_cache"); }

  torch::With normal_tensors{"_InferenceMode", false};
  torch::With no_autocast{"_DisableAutocast"};
};

}  // namespace

Scope seeded_generator(std::uint64_t seed) { return std::make_shared<SeededPythonGenerator>(seed); }
Scope plain_modes() { return std::make_shared<PlainPythonModes>(); }

int thread_count() { return call<int>(package(), "get_num_threads"); }
void set_thread_count(int threads) { call<void>(package(), "set_num_threads", threads); }

bool has_cuda() {
  return call<bool>(attribute<Object>(package(), "cuda").handle(), "is_available");
}

// torch.autograd.backward checks in Python what the engine checks again, and imports SymPy for it.
void accumulate_gradients(const Tensors& outputs, const Tensors& gradients, const Tensors& wanted) {
  const pybind11::gil_scoped_acquire gil;
  call<void>(package().attr("autograd").attr("Variable").attr("_execution_engine"), "run_backward",
             outputs, gradients, /*keep_graph=*/false, /*create_graph=*/false, wanted,
             Keyword{"allow_unreachable", true}, Keyword{"accumulate_grad", true});
}

}  // namespace canter::libtorch
