#include "canter/run/progress_bar.hpp"

namespace canter {

void ProgressBar::on_step(Run& run) {
  if (run.seconds() > drawn_at_ + 0.1) draw(run);
}

void ProgressBar::on_end(Run& run) {
  draw(run);
  fmt::print(stream_, "\n");
}

void ProgressBar::draw(const Run& run) {
  constexpr std::int64_t width = 24;
  const std::int64_t total = std::max<std::int64_t>(1, run.last_step - run.first_step);
  const std::int64_t done = std::min(total, run.steps() - run.first_step);
  NamedNumbers report = run.report();
  const auto mean = report.find("return");
  fmt::print(stream_, "\r[{:<{}}] {}/{} steps, {:.0f}/s{:<20}",
             std::string(width * done / total, '='), width, done, total, report["steps_per_second"],
             mean ? fmt::format(", return {:.5g}", *mean) : "");
  std::fflush(stream_);
  drawn_at_ = run.seconds();
}

}  // namespace canter
