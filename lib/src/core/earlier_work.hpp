#pragma once

#include "canter/core/atomic_file.hpp"
#include "canter/core/safetensors.hpp"

namespace canter {

/// Commits the draft of `file`. `old` describes the file at its path, and is null if none of
/// Canter's is there. If that holds more work, it is given another name first, and the user is
/// told.
void commit_beside_earlier_work(AtomicFile& draft, const SavedFile& file, const Json& old);

}  // namespace canter
