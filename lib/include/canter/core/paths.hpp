#pragma once

#include <filesystem>
#include <string_view>

namespace canter {

/// With the home folder in place of a leading "~/", as a shell would have it.
std::filesystem::path expand_home(const std::filesystem::path& path);

/// Throws if a file is there that is not text, such as a checkpoint, which `what` would spoil.
void require_text(const std::filesystem::path& path, std::string_view what);

}  // namespace canter
