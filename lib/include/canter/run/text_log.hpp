#pragma once

#include <array>
#include <cstdio>
#include <functional>
#include <string>

#include "canter/run/callback.hpp"

namespace canter {

/// Each level has the lines of those before it.
enum class LogLevel : std::uint8_t { episodes, updates, histograms };
constexpr std::array<std::string_view, 3> choices(LogLevel /*tag*/) {
  return {"episodes", "updates", "histograms"};
}

/// Lines for people to read: each episode's return, each update's metrics, and its histograms.
/// What `Run::log` was given is on the lines of episodes and updates, and on a last one.
class TextLog final : public Callback {
 public:
  using Write = std::function<void(const std::string& line)>;

  TextLog(LogLevel level, Write write) : level_(level), write_(std::move(write)) {}
  /// To stderr.
  explicit TextLog(LogLevel level = LogLevel::episodes);
  /// To the end of a file.
  TextLog(LogLevel level, const std::filesystem::path& path);

  bool is_for_every_rank() const override { return false; }
  void on_episode(Run& run, const Episode& episode) override;
  void on_update(Run& run) override;
  void on_end(Run& run) override;

 private:
  LogLevel level_;
  Write write_;
};

}  // namespace canter
