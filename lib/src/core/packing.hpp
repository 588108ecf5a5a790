#pragma once

#include <string_view>

#include "canter/core/archive.hpp"

// A safetensors header takes about 100 bytes for each tensor, and may have 100 MB. So where there
// are very many, as with some for each of 300,000 environments, they are stored in three:
//   packed/names   their names, one after another
//   packed/index   for each: the length of its name, its DType, its number of axes, and its shape
//   packed/data    their bytes
namespace canter {

/// Whether there are enough to need it.
inline bool needs_packing(const NamedTensors& tensors) { return tensors.size() > 20'000; }

/// The policy's stay as they are, for other programs to read.
NamedTensors packed(const NamedTensors& tensors);
/// The reverse. It does nothing to tensors that are not packed.
void unpack(NamedTensors& tensors);

}  // namespace canter
