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
  void on_step(Run& run) override;
  void on_end(Run& run) override;

 private:
  void draw(const Run& run);

  std::FILE* stream_;
  double drawn_at_ = 0;
};

}  // namespace canter
