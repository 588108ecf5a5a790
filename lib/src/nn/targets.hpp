#pragma once

#include <hwy/base.h>

#include <cstdint>

// The targets that only some releases of Highway have.

#if __has_include(<hwy/abort.h>)  // later than 1.0.3
#define CANTER_BASELINE_TARGETS (HWY_SSE2 | HWY_NEON_WITHOUT_AES)
#else
#define CANTER_BASELINE_TARGETS 0
#endif

#if defined(HWY_MAJOR) && HWY_MAJOR * 100 + HWY_MINOR >= 102
#define CANTER_BFLOAT16_TARGETS (HWY_AVX3_ZEN4 | HWY_NEON_BF16)
#else
#define CANTER_BFLOAT16_TARGETS 0
#endif

namespace canter::kernels {

/// Those of Canter's targets that this CPU runs, as Highway's bits.
std::int64_t runnable_targets();

}  // namespace canter::kernels
