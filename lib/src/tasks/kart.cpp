#include "canter/tasks/kart.hpp"

namespace canter::tasks {

Kart::Kart(const Options& options)
    : Env({.observation = Space::box(0, 255, {height, width}, DType::uint8),
           .action = Space::discrete(10),
           .max_steps = countdown + race_steps}),
      varied_starts_(options.varied_starts) {}

void Kart::reset() {
  const auto varied = [&](double reach) {
    return varied_starts_ ? rng().uniform(-reach, reach) : 0;
  };
  const double along = varied(KartTrack::lap / 2);
  const Point ahead = track_->direction(along);
  const Point position = track_->centre(along) + ahead * Point(0, varied(KartTrack::road / 2));
  state_ = {.x = position.real(), .y = position.imag(), .heading = std::arg(ahead) + varied(0.25)};
  report();
}

Outcome Kart::step(Action action) {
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

void Kart::observe(ObservationWriter out) const {
  draw(1, [pixel = out.as<std::uint8_t>().begin()](const Paint& paint) mutable {
    *pixel++ = paint.grey;
  });
}

Tensor Kart::render() const {
  Tensor picture(DType::uint8, {4 * height, 4 * width, 3});
  draw(4, [pixel = picture.values<std::uint8_t>().begin()](const Paint& paint) mutable {
    pixel = std::ranges::copy(paint.rgb, pixel).out;
  });
  return picture;
}

bool Kart::persist(const Archive& archive) {
  auto numbers = std::bit_cast<std::array<double, sizeof(State) / sizeof(double)>>(state_);
  archive("state", numbers);
  archive.check(std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 1e9; }), "state");
  state_ = std::bit_cast<State>(numbers);
  return true;
}

void Kart::report() {
  info()["progress"] = state_.progress / KartTrack::lap;
  info()["finished"] = has_finished() ? 1 : 0;
  info()["x"] = state_.x;
  info()["y"] = state_.y;
}

double Kart::drive(int action) {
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

const Kart::Paint& Kart::ground(Point point) const {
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

}  // namespace canter::tasks
