#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace canter {

/// A path's own conversions go by the code page on Windows, which loses letters.
std::string to_utf8(const std::filesystem::path& path);
std::filesystem::path from_utf8(std::string_view text);

/// With the home folder in place of a leading "~/", as a shell would have it.
std::filesystem::path expand_home(const std::filesystem::path& path);

/// Throws if a file is there that is not text, such as a checkpoint, which `what` would spoil.
void require_text(const std::filesystem::path& path, std::string_view what);

}  // namespace canter
