#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "canter/env/batch.hpp"
#include "canter/policy/behavior.hpp"

namespace canter {

/// Steps on their way from the thread that takes them to the one that learns from them.
class StepRing {
 public:
  struct Step {
    Batch before;
    Behavior behavior;
    Batch after;
    std::int64_t updates = 0;  ///< that the weights which acted had had
    bool follows = false;      ///< the one before it in the ring
  };

  /// Without a capacity, it takes one that suits the size of a step.
  StepRing(const EnvSpec& spec, std::optional<int> capacity) {
    double bytes = 2000;
    for (const auto& [name, observation, action] : spec.agents)
      bytes += 500 + spec.n_envs * (100 + 4 * (bytes_in(observation) + bytes_in(action)));
    if (spec.state) bytes += 4 * spec.n_envs * bytes_in(*spec.state);
    const int count = capacity.value_or(static_cast<int>(std::clamp(256e6 / bytes, 8.0, 1024.0)));
    require_memory(bytes * count, fmt::format("a max_lag of {}", count));
    steps_.assign(count, {.before = Batch(spec), .behavior = Behavior(spec), .after = Batch(spec)});
  }

  std::int64_t capacity() const { return std::ssize(steps_); }
  std::int64_t pushed() const { return pushed_; }
  std::int64_t popped() const { return popped_; }
  std::int64_t size() const {
    const std::int64_t out = popped_;
    return pushed_ - out;
  }

  /// To fill and then push, unless the ring is full.
  Step& back() { return steps_[pushed_ % capacity()]; }
  void push() { ++pushed_; }

  /// To read and then pop, unless it is empty.
  const Step& front() const { return steps_[popped_ % capacity()]; }
  void pop() { ++popped_; }

 private:
  static double bytes_in(const Space& space) {
    Index bytes = space.choices();
    for (const auto& [path, field] : space.fields()) bytes += field.size() * size_of(field.dtype());
    return static_cast<double>(bytes);
  }

  std::vector<Step> steps_;
  std::atomic<std::int64_t> pushed_ = 0;
  std::atomic<std::int64_t> popped_ = 0;
};

}  // namespace canter
