#pragma once

#include <string_view>

// What this process may use of its machine, which in a container is less than all of it.
namespace canter {

/// By its affinity and its control group's quota.
int usable_cores();

struct MemoryLimit {
  double bytes;
  std::string_view source;  ///< as the subject of a sentence, such as "this machine has"
};
/// The least of the machine's memory, the control group's limit and RLIMIT_AS.
MemoryLimit usable_memory();

}  // namespace canter
