#include "analytics/outline.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace cudavision::counting {
namespace {

double length_of(double x, double y) { return std::sqrt(x * x + y * y); }

// The offset of `spot`, times the segment's length.
double turn_to(const Segment& segment, Spot spot) {
  const auto& [from, to] = segment;
  return (to.x - from.x) * (spot.y - from.y) - (to.y - from.y) * (spot.x - from.x);
}

bool is_along_frame(Spot a, Spot b) {
  return std::max(a.x, b.x) <= 0 || std::min(a.x, b.x) >= 1 || std::max(a.y, b.y) <= 0 ||
         std::min(a.y, b.y) >= 1;
}

}  // namespace

double Segment::offset_of(Spot spot) const {
  return turn_to(*this, spot) / length_of(to.x - from.x, to.y - from.y);
}

double Segment::distance_to(Spot spot) const {
  const Spot way{to.x - from.x, to.y - from.y};
  const double along = (spot.x - from.x) * way.x + (spot.y - from.y) * way.y;
  const Spot nearest =
      along <= 0 ? from : at(std::min(along / (way.x * way.x + way.y * way.y), 1.0));
  return length_of(spot.x - nearest.x, spot.y - nearest.y);
}

std::optional<double> Segment::crossed_by(const Segment& step) const {
  const double before = turn_to(*this, step.from);
  const double after = turn_to(*this, step.to);
  if ((before > 0) == (after > 0) || turn_to(step, from) * turn_to(step, to) > 0) {
    return std::nullopt;
  }
  return before / (before - after);
}

Spot Segment::at(double share) const {
  return {from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

Outline::Outline(const Polygon& points, Size frame) {
  const auto in_pixels = [&](Spot spot) {
    return Spot{spot.x * frame.width, spot.y * frame.height};
  };
  bounds_ = {in_pixels(points.back()), in_pixels(points.back())};
  double perimeter = 0;
  for (Spot previous = points.back(); const Spot& point : points) {
    const auto [from, to] = edges_.emplace_back(in_pixels(previous), in_pixels(point));
    if (!is_along_frame(previous, point)) {
      open_edges_.push_back({from, to});
    }
    bounds_ = {{std::min(bounds_.from.x, to.x), std::min(bounds_.from.y, to.y)},
               {std::max(bounds_.to.x, to.x), std::max(bounds_.to.y, to.y)}};
    perimeter += length_of(to.x - from.x, to.y - from.y);
    previous = point;
  }
  // A third of a strip's width. Of a step over its middle, an end or the centre lies that deep.
  sure_depth_ = 2 * enclosed_area(points) * frame.width * frame.height / perimeter / 3;
}

bool Outline::is_far_from(const Segment& step, double reach) const {
  return std::max(step.from.x, step.to.x) < bounds_.from.x - reach ||
         std::min(step.from.x, step.to.x) > bounds_.to.x + reach ||
         std::max(step.from.y, step.to.y) < bounds_.from.y - reach ||
         std::min(step.from.y, step.to.y) > bounds_.to.y + reach;
}

double Outline::depth_of(Spot spot) const {
  int winding = 0;
  for (const Segment& edge : edges_) {
    if (const bool descends = edge.to.y > spot.y;
        descends != (edge.from.y > spot.y) && descends == (turn_to(edge, spot) > 0)) {
      winding += descends ? 1 : -1;
    }
  }
  double distance = std::numeric_limits<double>::infinity();
  for (const Segment& edge : open_edges_) {
    distance = std::min(distance, edge.distance_to(spot));
  }
  return winding != 0 ? distance : -distance;
}

bool Outline::is_pierced_by(const Segment& step, double depth) const {
  std::vector<double> cuts;
  for (const Segment& edge : open_edges_) {
    if (const std::optional<double> share = edge.crossed_by(step)) {
      cuts.push_back(*share);
    }
  }
  cuts.push_back(1);
  std::ranges::sort(cuts);
  double previous = 0;
  return std::ranges::any_of(cuts, [&](double cut) {
    return depth_of(step.at((std::exchange(previous, cut) + cut) / 2)) >= depth;
  });
}

}  // namespace cudavision::counting
