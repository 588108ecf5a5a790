#pragma once

// All of canter::core. The libtorch engine is in <canter/torch/factory.hpp>.

#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#error \
    "<canter/canter.hpp> needs C++20. From an earlier C++, use the C interface, <canter/canter.h>."
#elif !defined(__cpp_exceptions) && !defined(_CPPUNWIND)
#error "<canter/canter.hpp> needs exceptions. Without them, use the C interface, <canter/canter.h>."
#else

#include "canter/core/hide_macros.inc"
// IWYU pragma: begin_exports
#include "canter/core/atomic_file.hpp"
#include "canter/core/options_file.hpp"
#include "canter/env/check_env.hpp"
#include "canter/env/spaces_only.hpp"
#include "canter/env/spec_text.hpp"
#include "canter/env/vectorize.hpp"
#include "canter/env/wrappers.hpp"
#include "canter/learn/presets.hpp"
#include "canter/math/kmeans.hpp"
#include "canter/math/pixels.hpp"
#include "canter/run/background.hpp"
#include "canter/run/check_learner.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/crowd.hpp"
#include "canter/run/demonstrate.hpp"
#include "canter/run/distribute.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/export.hpp"
#include "canter/run/learners.hpp"
#include "canter/run/logs.hpp"
#include "canter/run/match.hpp"
#include "canter/run/monitors.hpp"
#include "canter/run/parameters.hpp"
#include "canter/run/probe.hpp"
#include "canter/run/progress_bar.hpp"
#include "canter/run/record.hpp"
#include "canter/run/snapshots.hpp"
#include "canter/run/text_log.hpp"
#include "canter/run/train.hpp"
#include "canter/tasks/acrobot.hpp"
#include "canter/tasks/cartpole.hpp"
#include "canter/tasks/kart.hpp"
#include "canter/tasks/mountain_car.hpp"
#include "canter/tasks/pendulum.hpp"
#include "canter/tasks/rung.hpp"
#include "canter/tasks/rung_rule_player.hpp"
#include "canter/tasks/spread.hpp"
// IWYU pragma: end_exports
#include "canter/core/restore_macros.inc"

#endif
