#pragma once

#include <array>
#include <cmath>

#include "canter/core/options.hpp"
#include "canter/env/env.hpp"
#include "canter/tasks/kart_track.hpp"

namespace canter::tasks {

// clang-format off
#define CANTER_KART_OPTIONS(option)                                                                \
  option(bool, varied_starts, true, any_value,                                                     \
         "Starts anywhere on the lap, off centre and a little askew, and not on the line.")
// clang-format on

struct KartOptions {
  CANTER_LAZY_OPTIONS(CANTER_KART_OPTIONS)
};

/// One lap of a kart race, from the driver's view in 60 by 80 grey pixels.
///
/// The actions are nothing, accelerate, and accelerate with four strengths of steering to the left
/// and then to the right. None has an effect during the countdown, which `noop_start` skips. A step
/// then earns -0.1, and 2 for each unit of progress, or -6 for each that is lost; finishing
/// earns 5. The episode also ends if the kart is stuck or going backwards.
class Kart final : public Env {
 public:
  using Options = KartOptions;
  static constexpr int height = 60, width = 80;
  static constexpr int countdown = 100;
  static constexpr int race_steps = 1160;

  explicit Kart(const Options& options = {});

  void reset() override;

  Outcome step(Action action) override;

  void observe(ObservationWriter out) const override;

  /// The same view, in colour and four times as fine.
  Tensor render() const override;

  bool persist(const Archive& archive) override;

 private:
  using Point = KartTrack::Point;

  struct State {
    double x = 0;
    double y = 0;
    double heading = 0;
    double speed = 0;
    double progress = 0;
    double milestone = 0;  // the progress when it last gained a whole unit
    double idle = 0;       // steps since then
    double steps = 0;
  };

  struct Paint {
    constexpr Paint(std::uint8_t r, std::uint8_t g, std::uint8_t b)
        : rgb{r, g, b}, grey(static_cast<std::uint8_t>((299 * r + 587 * g + 114 * b) / 1000)) {}
    std::array<std::uint8_t, 3> rgb;
    std::uint8_t grey;
  };

  Point position() const { return {state_.x, state_.y}; }
  bool has_finished() const { return state_.progress >= KartTrack::lap; }

  void report();

  /// Moves the kart, and returns the progress. Its top speed is 0.8 on the road and 0.2 off it.
  double drive(int action);

  const Paint& ground(Point point) const;

  /// Calls `put` for each pixel, row by row. The ground is flat, so each row lies at one distance.
  template <class Put>
  void draw(int zoom, Put put) const {
    static constexpr Paint sky(130, 190, 250), light(255, 40, 40);
    constexpr double horizon = 16, eye_height = 4, focal_length = 40;
    const Point ahead = std::polar(1.0, state_.heading);
    const double lit = width * std::max(0.0, 1 - state_.steps / countdown);  // the countdown's bar
    for (int row = 0; row < zoom * height; ++row) {
      const double y = (row + 0.5) / zoom;
      const double distance = eye_height * focal_length / (y - horizon);
      const Point step = ahead * Point(0, -distance / focal_length / zoom);
      Point point = position() + distance * ahead - (zoom * width - 1) / 2.0 * step;
      for (int column = 0; column < zoom * width; ++column, point += step) {
        put(y > horizon ? ground(point) : y < 4 && column < zoom * lit ? light : sky);
      }
    }
  }

  const KartTrack* track_ = &KartTrack::get();
  bool varied_starts_;
  State state_;
};

}  // namespace canter::tasks
