#pragma once

#include "canter/core/hide_macros.inc"
// Keep that first.

#include <c10/util/intrusive_ptr.h>

#include <memory>
#include <string>

#include "canter/core/communicator.hpp"

namespace c10d {
class ProcessGroup;
}

namespace canter::libtorch {

/// Sums over the host's process group. `device` is where its backend wants tensors: "cpu" for Gloo,
/// and this process's GPU for NCCL.
std::shared_ptr<Communicator> communicator(const c10::intrusive_ptr<c10d::ProcessGroup>& group,
                                           const std::string& device = "cpu");

/// The group that is registered under this name, as those that Python makes are.
std::shared_ptr<Communicator> communicator(const std::string& group_name,
                                           const std::string& device = "cpu");

}  // namespace canter::libtorch

#include "canter/core/restore_macros.inc"
