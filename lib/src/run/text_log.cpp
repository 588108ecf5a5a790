#include "canter/run/text_log.hpp"

#include <fmt/ranges.h>

#include <fstream>

#include "canter/core/paths.hpp"

namespace canter {
namespace {

std::string listed(const NamedNumbers& numbers) {
  std::string text;
  for (const auto& [name, value] : numbers) text += fmt::format(", {} {:.5g}", name, value);
  return text;
}

}  // namespace

TextLog::TextLog(LogLevel level)
    : TextLog(level, Write([](const std::string& line) { fmt::print(stderr, "{}\n", line); })) {}

TextLog::TextLog(LogLevel level, const std::filesystem::path& path) : level_(level) {
  const std::filesystem::path full = expand_home(path);
  require_text(full, "a log to add to");
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(full.parent_path(), reported_by_the_write);
  const auto file = std::make_shared<std::ofstream>(full, std::ios::app);
  const auto check = [file, path] {
    if (!file->flush())
      fail<FileError>("cannot write the log '{}': {}", to_utf8(path), std::strerror(errno));
  };
  check();
  write_ = [file, check](const std::string& line) {
    *file << line << '\n';
    check();
  };
}

void TextLog::on_episode(Run& run, const Episode& episode) {
  write_(fmt::format("step {}: episode, return {:.5g}, length {}{}{}", run.steps(), episode.total(),
                     episode.length, listed(episode.info), listed(run.logged())));
}

void TextLog::on_update(Run& run) {
  if (level_ < LogLevel::updates) return;
  write_(fmt::format("step {}: update {}{}{}", run.steps(), run.learner.updates(),
                     listed(run.learner.metrics()), listed(run.logged())));
  if (level_ < LogLevel::histograms) return;
  for (const auto& [name, histogram] : run.learner.histograms()) {
    write_(fmt::format("step {}: {} from {} to {}: {}", run.steps(), name, histogram.low,
                       histogram.high, fmt::join(histogram.counts, " ")));
  }
}

void TextLog::on_end(Run& run) {
  if (!run.logged().empty())
    write_(fmt::format("step {}: end{}", run.steps(), listed(run.logged())));
}

}  // namespace canter
