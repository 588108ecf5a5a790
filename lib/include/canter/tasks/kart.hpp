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
  CANTER_OPTIONS(CANTER_KART_OPTIONS)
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

  explicit Kart(const Options& options = {})
      : Env({.observation = Space::box(0, 255, {height, width}, DType::uint8),
             .action = Space::discrete(10),
             .max_steps = countdown + race_steps}),
        varied_starts_(options.varied_starts) {}

  void reset() override {
    const auto varied = [&](double reach) {
      return varied_starts_ ? rng().uniform(-reach, reach) : 0;
    };
    const double along = varied(KartTrack::lap / 2);
    const Point ahead = track_->direction(along);
    const Point position = track_->centre(along) + ahead * Point(0, varied(KartTrack::road / 2));
    state_ = {
        .x = position.real(), .y = position.imag(), .heading = std::arg(ahead) + varied(0.25)};
    report();
  }

  Outcome step(Action action) override {
    if (++state_.steps <= countdown) return {};
    const double gained = drive(action.choice());
    state_.progress += gained;
    if (state_.progress > state_.milestone + 1) {
      state_.milestone = state_.progress;
      state_.idle = 0;
    }
    const bool is_lost = ++state_.idle > 50 || state_.progress < state_.milestone - 5;
    report();
    return {.reward = -0.1 + 2 * (gained < 0 ? 3 * gained : gained) + (has_finished() ? 5 : 0),
            .terminated = has_finished() || is_lost};
  }

  void observe(ObservationWriter out) const override {
    draw(1, [pixel = out.as<std::uint8_t>().begin()](const Paint& paint) mutable {
      *pixel++ = paint.grey;
    });
  }

  /// The same view, in colour and four times as fine.
  Tensor render() const override {
    Tensor picture(DType::uint8, {4 * height, 4 * width, 3});
    draw(4, [pixel = picture.values<std::uint8_t>().begin()](const Paint& paint) mutable {
      pixel = std::ranges::copy(paint.rgb, pixel).out;
    });
    return picture;
  }

  bool persist(const Archive& archive) override {
    auto numbers = std::bit_cast<std::array<double, sizeof(State) / sizeof(double)>>(state_);
    archive("state", numbers);
    archive.check(std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 1e9; }),
                  "state");
    state_ = std::bit_cast<State>(numbers);
    return true;
  }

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
        : rgb{r, g, b}, grey((299 * r + 587 * g + 114 * b) / 1000) {}
    std::array<std::uint8_t, 3> rgb;
    std::uint8_t grey;
  };

  Point position() const { return {state_.x, state_.y}; }
  bool has_finished() const { return state_.progress >= KartTrack::lap; }

  void report() {
    info()["progress"] = state_.progress / KartTrack::lap;
    info()["finished"] = has_finished() ? 1 : 0;
    info()["x"] = state_.x;
    info()["y"] = state_.y;
  }

  /// Moves the kart, and returns the progress. Its top speed is 0.8 on the road and 0.2 off it.
  double drive(int action) {
    constexpr std::array<double, 10> steering{0, 0, 0.25, 0.5, 0.75, 1, -0.25, -0.5, -0.75, -1};
    constexpr double tightest_radius = 9;
    const bool on_road = track_->roughly(position()).distance <= KartTrack::road;
    state_.speed += (action > 0 ? 0.04 : 0) - (on_road ? 0.05 : 0.2) * state_.speed;
    state_.heading += steering.at(action) * state_.speed / tightest_radius;

    const Point next = position() + std::polar(state_.speed, state_.heading);
    if (track_->roughly(next).distance > KartTrack::verge) return state_.speed = 0;
    const double gained =
        std::remainder(track_->along(next) - track_->along(position()), KartTrack::lap);
    state_.x = next.real();
    state_.y = next.imag();
    return gained;
  }

  const Paint& ground(Point point) const {
    static constexpr std::array<Paint, 2> grass{{{30, 120, 40}, {35, 135, 45}}};
    static constexpr std::array<Paint, 2> barrier{{{200, 30, 30}, {245, 245, 245}}};
    static constexpr std::array<Paint, 2> sand{{{205, 180, 120}, {220, 195, 135}}};
    static constexpr std::array<Paint, 2> asphalt{{{45, 45, 50}, {55, 55, 60}}};
    const auto [along, distance] = track_->roughly(point);
    const int stripe = static_cast<int>(along / 4) % 2;
    if (distance > KartTrack::verge + 0.8)
      return grass[static_cast<int>(std::abs(point.real()) / 8) % 2];
    if (distance > KartTrack::verge) return barrier[stripe];
    if (distance > KartTrack::road) return sand[stripe];
    return distance < 0.25 && stripe == 1 ? barrier[1] : asphalt[stripe];
  }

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
