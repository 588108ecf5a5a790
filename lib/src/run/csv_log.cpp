#include <fstream>

#include "canter/core/atomic_file.hpp"
#include "canter/core/paths.hpp"
#include "canter/run/logs.hpp"

namespace canter {
namespace {

constexpr std::uintmax_t small_file = 1 << 16;  // bytes, which take no time to write again

/// A spreadsheet would run a name that starts like a formula.
std::string as_text(const std::string& name) {
  return name.empty() || std::string_view("=+-@\t\r'").find(name[0]) == std::string_view::npos
             ? name
             : "'" + name;
}

std::string quoted_cell(std::string_view text) {
  if (text.find_first_of(",;\"\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

/// As it was written or as a spreadsheet saved it again. It leaves the stream at the first row.
std::vector<std::string> read_columns(std::istream& file) {
  std::vector<std::string> columns{""};
  bool in_quotes = false;
  for (char letter = 0; file.get(letter) && (in_quotes || letter != '\n');) {
    if (letter == '"' && (!in_quotes || file.peek() != '"')) {
      in_quotes = !in_quotes;
    } else if (letter == ',' && !in_quotes) {
      columns.emplace_back();
    } else if (letter != '\r' || in_quotes) {
      columns.back() += letter == '"' ? static_cast<char>(file.get()) : letter;
    }
    if (columns[0] == "\xEF\xBB\xBF") columns[0].clear();
  }
  return columns == std::vector<std::string>{""} && file.eof() ? std::vector<std::string>()
                                                               : columns;
}

/// What follows the last line break, if the file was cut or saved without one.
std::string unended_line(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string line;
  for (std::streamoff back = -1; file.seekg(back, std::ios::end) && file.peek() != '\n'; --back)
    line += static_cast<char>(file.peek());
  return {line.rbegin(), line.rend()};
}

/// Writes over the old header and the spaces that were left after it, if those are enough.
bool replace_header(const std::filesystem::path& path, std::string header) {
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  read_columns(file);
  const std::streamoff room = (file >> std::ws).tellg();
  if (room < std::ssize(header)) return false;
  header.resize(room, ' ');
  return !(file.seekp(0) << header).flush().fail();
}

/// A long file gets spaces before its first number, so that its header can grow in place.
void rewrite(const std::filesystem::path& path, std::string text, Index columns, bool is_long) {
  if (is_long) text.append(4096 + text.size(), ' ');
  std::ifstream old(path, std::ios::binary);
  read_columns(old);
  for (std::string row; std::getline(old >> std::ws, row);) {
    std::erase(row, '\r');
    const Index missing = columns - 1 - std::ranges::count(row, ',');
    text.append(row).append(std::max<Index>(0, missing), ',').push_back('\n');
  }
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace

void CsvLog::open() {
  require_text(path(), "a log to add to");
  append(path(), "");
  std::ifstream file(path(), std::ios::binary);
  columns_ = read_columns(file);
  places_.clear();
  for (std::size_t place = 0; const std::string& name : columns_)
    places_.try_emplace(name, place++);
  if (columns_.empty()) return;
  if (!places_.contains("steps")) {
    fail<FileError>(
        "'{}' is not a log to add to: it has no column 'steps' among ones that commas part",
        to_utf8(path()));
  }

  const std::string last = unended_line(path());
  if (!file.eof() && std::ranges::count(last, ',') + 1 < std::ssize(columns_)) {  // it was cut
    std::filesystem::resize_file(path(), std::filesystem::file_size(path()) - last.size());
  } else if (!last.empty()) {
    append(path(), "\n");
  }
}

void CsvLog::add_columns(const std::vector<std::string>& names) {
  std::vector<std::string> columns = columns_;
  columns.insert(columns.end(), names.begin(), names.end());
  const std::string header =
      fmt::format("{}\n", fmt::join(columns | std::views::transform(quoted_cell), ","));
  const bool is_long = std::filesystem::file_size(path()) > small_file;
  if (!is_long || !replace_header(path(), header))
    rewrite(path(), header, std::ssize(columns), is_long);
  for (std::size_t place = columns_.size(); const std::string& name : names)
    places_[name] = place++;
  columns_ = std::move(columns);
}

void CsvLog::write(const Run& run) {
  if (!std::filesystem::exists(path())) open();  // it was moved away
  std::vector<std::string> cells(columns_.size());
  std::vector<std::string> new_columns;
  for (const auto& [name, value] : run.report()) {
    const auto place = places_.find(as_text(name));
    if (place == places_.end()) new_columns.push_back(as_text(name));
    (place == places_.end() ? cells.emplace_back() : cells[place->second]) =
        fmt::format("{:.15g}", value);
  }
  if (!new_columns.empty()) add_columns(new_columns);
  append(path(), fmt::format("{}\n", fmt::join(cells, ",")));
}

}  // namespace canter
