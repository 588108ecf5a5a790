#include "canter/core/options_file.hpp"

#include <fstream>
#include <set>

#include "canter/core/paths.hpp"

namespace canter {

Json parse_options(std::string_view text) {
  constexpr int max_depth = 16;
  constexpr std::size_t max_keys = 1000;
  if (text.find('\0') != std::string_view::npos)
    fail<FileError>("it is not UTF-8 text: if it is UTF-16, save it again as UTF-8");
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_depth) fail<FileError>("it nests more than {} deep", max_depth);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event != Json::parse_event_t::key) return true;
    if (!keys.back().insert(parsed.get<std::string>()).second)
      fail<FileError>("it has {} twice", parsed.dump());
    if (keys.back().size() > max_keys) fail<FileError>("it has more than {} options", max_keys);
    return true;
  };
  try {
    Json values = Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    if (!values.is_object())
      fail<FileError>("it must hold a JSON object, not {}", values.type_name());
    return values;
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail<FileError>("it is not JSON: {}", reason.substr(reason.find(' ') + 1, 300));
  }
}

Json read_options(const std::filesystem::path& path) try {
  constexpr std::streamsize max_bytes = 16'000'000;
  std::ifstream stream(expand_home(path), std::ios::binary);
  std::string text;
  for (std::array<char, 4096> chunk{}; stream && std::ssize(text) <= max_bytes;) {
    text.append(chunk.data(), stream.read(chunk.data(), chunk.size()).gcount());
  }
  if (std::ssize(text) > max_bytes) fail<FileError>("it is larger than 16 MB");
  if (!stream.eof()) fail<FileError>("{}", std::generic_category().message(errno));
  return parse_options(text);
} catch (const FileError& error) {
  fail<FileError>("cannot read '{}': {}", to_utf8(path), error.what());
}

}  // namespace canter
