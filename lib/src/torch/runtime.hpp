#pragma once

#include <torch/types.h>

#include <cstdint>
#include <memory>
#include <vector>

// What the engine needs of libtorch besides tensors. Python's package has these from Python's
// torch.

namespace canter::libtorch {

using Tensors = std::vector<torch::Tensor>;

/// A setting, which lasts until this is dropped.
using Scope = std::shared_ptr<void>;

/// Modules draw their initial weights from the host's generator. This lends it, seeded.
[[nodiscard]] Scope seeded_generator(std::uint64_t seed);

/// Whatever modes the host is in, a pass runs on plain tensors in float32. Autocast keeps its cast
/// weights until the host's block ends, so through it no update would ever be seen.
[[nodiscard]] Scope plain_modes();

int thread_count();
void set_thread_count(int threads);
bool has_cuda();

/// Goes back from the outputs, and adds to the gradients of the wanted tensors alone.
void accumulate_gradients(const Tensors& outputs, const Tensors& gradients, const Tensors& wanted);

}  // namespace canter::libtorch
