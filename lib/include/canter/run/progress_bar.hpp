#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "canter/run/callback.hpp"

namespace canter {

/// Redraws one line with the steps, the speed and the latest episodes' mean return.
class ProgressBar final : public Callback {
 public:
  explicit ProgressBar(std::FILE* stream = stderr) : stream_(stream) {}

  bool is_for_every_rank() const override { return false; }
  void on_start(Run& /*run*/) override { drawn_at_ = 0; }
  void on_step(Run& run) override {
    if (run.seconds() > drawn_at_ + 0.1) draw(run);
  }
  void on_end(Run& run) override {
    draw(run);
    fmt::print(stream_, "\n");
  }

 private:
  void draw(const Run& run) {
    constexpr std::int64_t width = 24;
    const std::int64_t total = std::max<std::int64_t>(1, run.last_step - run.first_step);
    const std::int64_t done = std::min(total, run.steps() - run.first_step);
    NamedNumbers report = run.report();
    const auto mean = report.find("return");
    fmt::print(stream_, "\r[{:<{}}] {}/{} steps, {:.0f}/s{:<20}",
               std::string(width * done / total, '='), width, done, total,
               report["steps_per_second"], mean ? fmt::format(", return {:.5g}", *mean) : "");
    std::fflush(stream_);
    drawn_at_ = run.seconds();
  }

  std::FILE* stream_;
  double drawn_at_ = 0;
};

}  // namespace canter
