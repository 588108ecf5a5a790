#pragma once

#include <cstdint>
#include <span>

// Each gives a reader a file made from any bytes, and returns whether it was accepted. A refusal
// must be a canter::Error: anything else escapes, as a fault.

namespace canter::fuzz {

using Bytes = std::span<const std::uint8_t>;

/// Bytes that start like safetensors are the file itself. Others are edits to a good file, which
/// then gets its right checksum, so that they reach what lies behind that.
bool read_checkpoint(Bytes bytes);
bool read_demonstrations(Bytes bytes);

bool read_options_file(Bytes bytes);

}  // namespace canter::fuzz
