#pragma once

#include "canter/run/callback.hpp"

namespace canter::python {

/// Python's view of a Run. It may be kept after the run, so it then refuses to answer.
struct RunHandle {
  Run* current = nullptr;

  Run& run() const {
    if (current == nullptr) fail("this run has ended");
    return *current;
  }
};

}  // namespace canter::python
