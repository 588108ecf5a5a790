// A host that has defined what X11, Qt, Windows and Unreal do before it includes Canter.

#ifdef _WIN32
#include <windows.h>
#else
#include <X11/Xlib.h>
#include <X11/Xutil.h>
#define near
#define far
#endif
#ifndef max  // MinGW's C++ library has asked Windows not to
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define min(a, b) (((a) < (b)) ? (a) : (b))
#endif
#define slots
#define signals public
#define emit
#define check(condition)                \
  {                                     \
    if (!(condition)) __builtin_trap(); \
  }

// clang-format off
#include <canter/canter.hpp>
#include <canter/torch/factory.hpp>
// clang-format on

#include "walk.hpp"

/// Without RTTI, the library must not ask what type this is.
struct Onward final : canter::Policy {
  void act(const canter::Decisions& decisions, canter::Actions& actions) override {
    for (const int row : decisions.rows) actions.set(row, 1);
  }
};

int main() {
  auto envs = canter::vectorize<Walk>(4);
  canter::PPO ppo(envs.spec());
  canter::train(ppo, envs, {.steps = 20'000});

  Onward onward;
  canter::Probe probe(onward, envs.spec());
  check(canter::record(onward, envs, {.episodes = 1}).size() ==
        max(0U, 1U));  // its macros are back
  fmt::print("{} {}\n", canter::evaluate(ppo.policy(), envs).mean,
             canter::evaluate(onward, envs).mean);
}
