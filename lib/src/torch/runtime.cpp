#include "torch/runtime.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/cuda.h>

#include <mutex>

namespace canter::libtorch {
namespace {

class SeededGenerator {
 public:
  explicit SeededGenerator(std::uint64_t seed) {
    const std::scoped_lock lock(generator_.mutex());
    state_ = generator_.get_state();
    generator_.set_current_seed(seed);
  }
  SeededGenerator(const SeededGenerator&) = delete;
  SeededGenerator& operator=(const SeededGenerator&) = delete;
  ~SeededGenerator() {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_state(state_);
  }

 private:
  at::Generator generator_ = at::detail::getDefaultCPUGenerator();
  torch::Tensor state_;
};

struct PlainModes {
  ~PlainModes() { at::autocast::clear_cache(); }  // a module may have a block of its own

  c10::InferenceMode normal_tensors{false};
  c10::impl::ExcludeDispatchKeyGuard no_autocast{c10::autocast_dispatch_keyset};
};

}  // namespace

Scope seeded_generator(std::uint64_t seed) { return std::make_shared<SeededGenerator>(seed); }
Scope plain_modes() { return std::make_shared<PlainModes>(); }

int thread_count() { return at::get_num_threads(); }
void set_thread_count(int threads) { at::set_num_threads(threads); }

bool has_cuda() { return torch::cuda::is_available(); }

void accumulate_gradients(const Tensors& outputs, const Tensors& gradients, const Tensors& wanted) {
  torch::autograd::backward(outputs, gradients, /*retain_graph=*/false, /*create_graph=*/false,
                            wanted);
}

}  // namespace canter::libtorch
