#pragma once

#include "canter/core/safetensors.hpp"

namespace canter {

/// Makes a file of this version say, in the present one's terms, what it said when it was saved.
void migrate(SavedFile& file, int version);

}  // namespace canter
