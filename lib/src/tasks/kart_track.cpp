#include "canter/tasks/kart_track.hpp"

namespace canter::tasks {

KartTrack::KartTrack() : map_(cells * cells) {
  lay_centre_line();
  constexpr auto radius = static_cast<Index>((verge + 2) * cells_per_unit);
  for (int i = 0; i < samples; ++i) {
    const Point at = (line_[i] + Point(reach, reach)) * double{cells_per_unit};
    const auto column = static_cast<Index>(at.real());
    const auto row = static_cast<Index>(at.imag());
    for (Index y = row - radius; y <= row + radius; ++y) {
      for (Index x = column - radius; x <= column + radius; ++x) {
        const Point offset = Point(static_cast<double>(x) + 0.5, static_cast<double>(y) + 0.5) - at;
        const auto distance = static_cast<float>(std::sqrt(std::norm(offset)) / cells_per_unit);
        Place& place = map_.at(y * cells + x);
        if (distance < place.distance)
          place = {.along = static_cast<float>(lap * i / samples), .distance = distance};
      }
    }
  }
}

void KartTrack::lay_centre_line() {
  constexpr int fine = 16 * samples;
  std::vector<Point> curve;
  std::vector<double> lengths;
  for (int i = 0; i <= fine; ++i) {
    const double angle = 2 * std::numbers::pi * i / fine;
    const Point next = std::polar(
        1 + 0.22 * std::cos(3 * angle) + 0.12 * std::sin(2 * angle) + 0.07 * std::sin(5 * angle),
        angle);
    lengths.push_back(i == 0 ? 0 : lengths.back() + std::abs(next - curve.back()));
    curve.push_back(next);
  }
  for (int i = 0; i <= samples; ++i) {
    const auto found = std::ranges::lower_bound(lengths, lengths.back() * i / samples);
    line_.push_back(curve[found - lengths.begin()] * lap / lengths.back());
  }
}

}  // namespace canter::tasks
