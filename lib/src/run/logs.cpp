#include "canter/run/logs.hpp"

#include <sstream>

#include "canter/core/atomic_file.hpp"

namespace canter {
namespace {

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(text).str();
}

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

struct Table {
  std::vector<std::string> columns;
  std::vector<std::string> rows;
};

/// As it was written or as a spreadsheet saved it again. The rows hold only numbers.
Table read_table(const std::filesystem::path& path) {
  const std::string all = contents_of(path);
  std::size_t at = all.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  if (at == all.size()) return {};
  Table table{.columns = {""}, .rows = {}};
  for (bool in_quotes = false; at < all.size() && (in_quotes || all[at] != '\n'); ++at) {
    if (all[at] == '"' && (!in_quotes || all[at + 1] != '"')) {
      in_quotes = !in_quotes;
    } else if (all[at] == ',' && !in_quotes) {
      table.columns.emplace_back();
    } else if (all[at] != '\r' || in_quotes) {
      table.columns.back() += all[at += all[at] == '"' ? 1 : 0];
    }
  }
  if (std::ranges::count(table.columns, "steps") == 0) {
    fail<FileError>(
        "'{}' is not a log to add to: it has no column 'steps' among ones that commas part",
        path.string());
  }
  std::istringstream rest(all.substr(at));
  for (std::string row; std::getline(rest, row);) {
    std::erase(row, '\r');
    const bool was_cut = rest.eof() && std::ranges::count(row, ',') + 1 < std::ssize(table.columns);
    if (!row.empty() && !was_cut) table.rows.push_back(row);
  }
  return table;
}

}  // namespace

void Log::append(const std::filesystem::path& file, std::string_view bytes) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(file.parent_path(), reported_by_the_write);
  std::ofstream stream(file, std::ios::binary | std::ios::app);
  if ((stream << bytes).flush()) return;
  fail<FileError>("cannot write the log '{}': {}", file.string(),
                  std::generic_category().message(errno));
}

void JsonLinesLog::open() {
  std::ifstream old(path(), std::ios::binary);
  if (std::string first; std::getline(old, first) &&
                         !(old.eof() ? first.starts_with("{\"")
                                     : Json::parse(first, nullptr, false).contains("steps"))) {
    fail<FileError>("'{}' is not a log to add to: its first line is no report", path().string());
  }
  const bool was_cut = old.seekg(-1, std::ios::end) && old.peek() != '\n';
  append(path(), was_cut ? "\n" : "");
}

void JsonLinesLog::write(const Run& run) {
  Json line;
  for (const auto& [name, value] : run.report()) {
    line[name] = std::abs(value) < 1e15 && value == std::trunc(value)
                     ? Json(static_cast<std::int64_t>(value))
                     : Json(value);
  }
  append(path(), line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

void CsvLog::open() {
  append(path(), "");
  columns_ = read_table(path()).columns;
  if (!columns_.empty()) rewrite(columns_);  // which ends the last row, or drops it if it was cut
}

void CsvLog::rewrite(const std::vector<std::string>& columns) {
  std::string text =
      fmt::format("{}\n", fmt::join(columns | std::views::transform(quoted_cell), ","));
  for (const std::string& row : read_table(path()).rows) {
    const Index missing = std::ssize(columns) - 1 - std::ranges::count(row, ',');
    text.append(row).append(std::max<Index>(0, missing), ',').push_back('\n');
  }
  AtomicFile file(path());
  file.write(std::as_bytes(std::span(text)));
  file.commit();
  columns_ = columns;
}

void CsvLog::write(const Run& run) {
  if (!std::filesystem::exists(path())) open();  // it was moved away
  std::vector<std::string> columns = columns_;
  std::vector<std::string> cells(columns.size());
  for (const auto& [name, value] : run.report()) {
    const auto column = std::ranges::find(columns, as_text(name)) - columns.begin();
    if (column == std::ssize(columns)) columns.push_back(as_text(name));
    cells.resize(columns.size());
    cells[column] = fmt::format("{:.15g}", value);
  }
  if (columns != columns_) rewrite(columns);
  append(path(), fmt::format("{}\n", fmt::join(cells, ",")));
}

}  // namespace canter
