#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "canter/core/array.hpp"

namespace canter::tasks {

/// A closed track with bends both ways: a road, a verge on each side of it, and then grass.
class KartTrack {
 public:
  using Point = std::complex<double>;

  static constexpr double lap = 491;
  static constexpr double road = 5;   ///< from the centre line to the road's edge
  static constexpr double verge = 8;  ///< and to the verge's, where a barrier stands

  struct Place {
    float along = 0;             ///< the nearest point of the centre line, from 0 to `lap`
    float distance = 2 * verge;  ///< from that point
  };

  /// There is one track, and it never changes.
  static const KartTrack& get() {
    static const KartTrack track;
    return track;
  }

  Point centre(double along) const {
    const double at = (along / lap - std::floor(along / lap)) * samples;
    const int before = std::min(static_cast<int>(at), samples - 1);
    return line_[before] + (at - before) * (line_[before + 1] - line_[before]);
  }

  /// A unit vector.
  Point direction(double along) const {
    const Point step = centre(along + 0.5) - centre(along - 0.5);
    return step / std::abs(step);
  }

  /// To within a cell of the map, which is enough to draw by.
  Place roughly(Point point) const {
    const double x = (point.real() + reach) * cells_per_unit;
    const double y = (point.imag() + reach) * cells_per_unit;
    if (x < 0 || x >= cells || y < 0 || y >= cells) return {};
    return map_[static_cast<Index>(y) * cells + static_cast<Index>(x)];
  }

  /// How far along the lap a point within the barriers lies.
  double along(Point point) const {
    const double near = roughly(point).along;
    return near + ((point - centre(near)) / direction(near)).real();
  }

 private:
  static constexpr int samples = 2048;
  static constexpr int reach = 110;  // of the map, from its middle
  static constexpr int cells_per_unit = 4;
  static constexpr Index cells = Index{2} * reach * cells_per_unit;

  KartTrack();

  /// A circle whose radius swells and shrinks, scaled to the lap and sampled at equal distances.
  void lay_centre_line();

  std::vector<Point> line_;
  std::vector<Place> map_;
};

}  // namespace canter::tasks
