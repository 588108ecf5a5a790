#include "canter/core/paths.hpp"

#include <array>
#include <fstream>

#include "canter/core/error.hpp"
#include "core/os.hpp"

namespace canter {

std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::filesystem::path from_utf8(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

std::filesystem::path expand_home(const std::filesystem::path& path) {
  if (path.empty() || *path.begin() != "~") return path;
  std::filesystem::path home = os::home_folder();
  if (home.empty()) fail<FileError>("'{}' needs HOME, which is not set", to_utf8(path));
  return home += path.native().substr(1);
}

void require_text(const std::filesystem::path& path, std::string_view what) {
  if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) return;
  std::array<char, 4096> start{};
  const auto size = std::ifstream(path, std::ios::binary).read(start.data(), start.size()).gcount();
  if (std::string_view(start.data(), size).find('\0') == std::string_view::npos) return;
  fail<FileError>("'{}' is not {}: it holds something other than text, so choose another path",
                  to_utf8(path), what);
}

}  // namespace canter
