#pragma once

#include "canter/core/hide_macros.inc"
// Keep that first.

#include <string>

#include "canter/nn/network.hpp"

// The libtorch engine, without libtorch's headers. For your own modules see module.hpp.

namespace canter::libtorch {

/// Builds the built-in networks on libtorch, with the initial weights that the native engine gives.
NetworkFactory factory(const std::string& device = "cpu");

/// Sets libtorch's number of threads, which it shares with the host program, and puts it back.
/// Every pass through a network does so; one held around a whole run saves them the trouble.
class ThreadScope {
 public:
  explicit ThreadScope(int threads);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  int previous_;
};

}  // namespace canter::libtorch

#include "canter/core/restore_macros.inc"
