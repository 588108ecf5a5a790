#include "canter/run/logs.hpp"

#include "canter/core/atomic_file.hpp"
#include "canter/core/paths.hpp"

namespace canter {

void Log::append(const std::filesystem::path& file, std::string_view bytes) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(file.parent_path(), reported_by_the_write);
  std::ofstream stream(file, std::ios::binary | std::ios::app);
  if ((stream << bytes).flush()) return;
  fail<FileError>("cannot write the log '{}': {}", to_utf8(file),
                  std::generic_category().message(errno));
}

void JsonLinesLog::open() {
  std::ifstream old(path(), std::ios::binary);
  if (std::string first; std::getline(old, first) &&
                         !(old.eof() ? first.starts_with("{\"")
                                     : Json::parse(first, nullptr, false).contains("steps"))) {
    fail<FileError>("'{}' is not a log to add to: its first line is no report", to_utf8(path()));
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

void Log::on_start(Run& run) {
  timer_.start(run.steps());
  written_at_.reset();
  open();
}

void Log::on_step(Run& run) {
  if (timer_.rings(run.steps())) on_end(run);
}

void Log::on_end(Run& run) {
  const std::pair now(run.steps(), run.times_logged());
  if (std::exchange(written_at_, now) != now) write(run);
}

}  // namespace canter
