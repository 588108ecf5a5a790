#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "canter/core/paths.hpp"
#include "canter/run/callback.hpp"

namespace canter {

/// Writes `Run::report()` at an interval of steps and when a call of `train` ends. Each entry is
/// flushed, and a log that exists is added to, so a resumed run goes on in the same one.
class Log : public Callback {
 public:
  bool is_for_every_rank() const final { return false; }
  void on_start(Run& run) final;
  void on_step(Run& run) final;
  void on_end(Run& run) final;

 protected:
  Log(const std::filesystem::path& path, std::int64_t interval)
      : path_(expand_home(path)), timer_(interval) {}

  const std::filesystem::path& path() const { return path_; }
  /// Makes the file and its folder if they are missing.
  static void append(const std::filesystem::path& file, std::string_view bytes);

  virtual void open() = 0;
  virtual void write(const Run& run) = 0;

 private:
  std::filesystem::path path_;
  Interval timer_;
  std::optional<std::pair<std::int64_t, std::int64_t>> written_at_;
};

/// An object on each line. A number that is not finite is null.
class JsonLinesLog final : public Log {
 public:
  explicit JsonLinesLog(const std::filesystem::path& file, std::int64_t interval = 10'000)
      : Log(file, interval) {}

 private:
  void open() override;
  void write(const Run& run) override;
};

/// A name that first appears late gets a new column, which is empty in the earlier rows. A row
/// costs the same however long the file is.
class CsvLog final : public Log {
 public:
  explicit CsvLog(const std::filesystem::path& file, std::int64_t interval = 10'000)
      : Log(file, interval) {}

 private:
  void open() override;
  void write(const Run& run) override;
  void add_columns(const std::vector<std::string>& names);

  std::vector<std::string> columns_;
  std::unordered_map<std::string, std::size_t> places_;  // of each column
};

/// Scalars and histograms, in a new file of events in a folder.
class TensorBoardLog final : public Log {
 public:
  explicit TensorBoardLog(const std::filesystem::path& folder, std::int64_t interval = 10'000)
      : Log(folder, interval) {}

 private:
  void open() override;
  void write(const Run& run) override;

  std::filesystem::path file_;
};

}  // namespace canter
