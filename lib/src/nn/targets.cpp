#include "nn/targets.hpp"

#include <hwy/targets.h>

namespace canter::kernels {

#if defined(__linux__) && defined(__x86_64__)
// Distributions ship Highway as a shared library only, and this is all that it would be loaded for.
std::int64_t runnable_targets() {
  __builtin_cpu_init();
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("aes")))
    return 0;
  if (!(__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")))
    return HWY_AVX2;
  const bool has_bfloat16 = __builtin_cpu_supports("avx512bf16") &&
                            __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("gfni");
  return HWY_AVX2 | HWY_AVX3 | (has_bfloat16 ? CANTER_BFLOAT16_TARGETS : 0);
}
#else
std::int64_t runnable_targets() { return hwy::SupportedTargets(); }
#endif

}  // namespace canter::kernels
