#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace canter {

/// CRC-32C (RFC 3720). Pass the result as `crc` to carry on over more bytes.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t crc = 0);

}  // namespace canter
