#pragma once

#include <filesystem>
#include <string_view>

#include "canter/core/options.hpp"
#include "canter/core/paths.hpp"

namespace canter {

/// A JSON object as people save one: a byte-order mark, CRLF line ends and // or /* */ comments
/// make no difference. A key that comes twice is refused.
Json parse_options(std::string_view text);

/// The same for a file, of at most 16 MB.
Json read_options(const std::filesystem::path& path);

/// `base` with the values in a file.
template <OptionStruct Options>
Options from_file(const std::filesystem::path& path, Options base = {}) {
  const Json values = read_options(path);
  try {
    return from_json(values, std::move(base));
  } catch (const InvalidArgument& error) {
    fail("in '{}': {}", to_utf8(path), error.what());
  }
}

}  // namespace canter
