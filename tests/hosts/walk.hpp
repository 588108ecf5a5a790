#pragma once

#include <canter/canter.hpp>

struct Walk final : canter::Env {
  Walk()
      : Env({.observation = canter::Space::box(-20, 20, {1}),
             .action = canter::Space::discrete(2),
             .max_steps = 20}) {}
  void reset() override { at = 0; }
  canter::Outcome step(canter::Action action) override {
    at += action.choice() == 1 ? 1 : -1;
    return {.reward = 1.0 * at};
  }
  void observe(canter::ObservationWriter out) const override { out.set({at}); }

  int at = 0;
};
