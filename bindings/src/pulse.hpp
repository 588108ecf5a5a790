#pragma once

#include <chrono>

#include "bind.hpp"
#include "canter/learn/learner.hpp"

namespace canter::python {

inline void check_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

/// Takes the GIL ten times a second, to let Ctrl-C through and to call `tick` unless it is None.
class Pulse {
 public:
  explicit Pulse(py::object tick) : tick_(std::move(tick)) {}

  void operator()() {
    if (Clock::now() < due_) return;
    const py::gil_scoped_acquire gil;
    check_signals();
    if (!tick_.is_none()) tick_();
    due_ = Clock::now() + std::chrono::milliseconds(100);
  }

 private:
  using Clock = std::chrono::steady_clock;

  py::object tick_;
  Clock::time_point due_;
};

/// While it lives, Ctrl-C gets through the learner's updates. Make it with the GIL.
class Interruptible {
 public:
  Interruptible(Learner& learner, py::object tick)
      : pulse(std::move(tick)),
        learner_(&learner),
        outer_(learner.set_heartbeat(std::ref(pulse))) {}
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() { learner_->set_heartbeat(std::move(outer_)); }

  Pulse pulse;

 private:
  Learner* learner_;
  std::function<void()> outer_;
};

/// Calls `work` interruptibly, and without the GIL, which autograd refuses.
template <class Work>
decltype(auto) updating(Learner& learner, const Work& work) {
  const Interruptible interruptible(learner, py::none());
  const py::gil_scoped_release released;
  return work();
}

}  // namespace canter::python
