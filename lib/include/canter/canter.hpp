#pragma once

// All of canter::core. The libtorch engine is in <canter/torch/factory.hpp>.

// IWYU pragma: begin_exports
#include "canter/env/check_env.hpp"
#include "canter/env/vectorize.hpp"
#include "canter/env/wrappers.hpp"
#include "canter/learn/a2c.hpp"
#include "canter/learn/dqn.hpp"
#include "canter/learn/ppo.hpp"
#include "canter/learn/presets.hpp"
#include "canter/run/checkpoint.hpp"
#include "canter/run/demonstrate.hpp"
#include "canter/run/evaluate.hpp"
#include "canter/run/match.hpp"
#include "canter/run/monitors.hpp"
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
