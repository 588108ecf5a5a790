#pragma once

#include <cstdint>

#include "canter/core/error.hpp"

namespace canter {

/// Rings each time a growing count passes a multiple of its length.
class Interval {
 public:
  explicit Interval(std::int64_t length) : length_(length), due_(length) {
    if (length < 1) fail("an interval must be at least 1, not {}", length);
  }

  void start(std::int64_t count) { due_ = (count / length_ + 1) * length_; }

  bool rings(std::int64_t count) {
    if (count < due_) return false;
    start(count);
    return true;
  }

 private:
  std::int64_t length_;
  std::int64_t due_;
};

}  // namespace canter
