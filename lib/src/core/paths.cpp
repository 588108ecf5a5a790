#include "canter/core/paths.hpp"

#include <array>
#include <cstdlib>
#include <fstream>

#include "canter/core/error.hpp"

namespace canter {

std::filesystem::path expand_home(const std::filesystem::path& path) {
  if (path.empty() || *path.begin() != "~") return path;
  const char* home = std::getenv("HOME");
  if (home == nullptr) fail<FileError>("'{}' needs HOME, which is not set", path.string());
  return home + path.string().substr(1);
}

void require_text(const std::filesystem::path& path, std::string_view what) {
  if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) return;
  std::array<char, 4096> start{};
  const auto size = std::ifstream(path, std::ios::binary).read(start.data(), start.size()).gcount();
  if (std::string_view(start.data(), size).find('\0') == std::string_view::npos) return;
  fail<FileError>("'{}' is not {}: it holds something other than text, so choose another path",
                  path.string(), what);
}

}  // namespace canter
