// A zone or a line in the frame's pixels, and how a point or a step lies to it.
#pragma once

#include <optional>
#include <vector>

#include "regions/polygons.h"

namespace cudavision::counting {

using Spot = Point<double>;  // from the frame's top left corner

struct Segment {
  Spot from;
  Spot to;

  // From the endless line through it. It is positive on the right, for one who looks along it.
  [[nodiscard]] double offset_of(Spot spot) const;
  [[nodiscard]] double distance_to(Spot spot) const;
  // The share of `step` after which that changes sides, if it does so between this one's ends.
  [[nodiscard]] std::optional<double> crossed_by(const Segment& step) const;
  [[nodiscard]] Spot at(double share) const;
};

class Outline {
 public:
  // The points are in 0..1.
  Outline(const Polygon& points, Size frame);

  // Of a line.
  [[nodiscard]] const Segment& segment() const { return edges_.back(); }

  // Whether the step stays further than `reach` from the box around it. This is the quick test.
  [[nodiscard]] bool is_far_from(const Segment& step, double reach) const;
  // How far inside it is, or outside if that is negative.
  [[nodiscard]] double depth_of(Spot spot) const;
  // Whether the step gets so deep on its way.
  [[nodiscard]] bool is_pierced_by(const Segment& step, double depth) const;
  // A depth that every way through it reaches, however narrow it is.
  [[nodiscard]] double sure_depth() const { return sure_depth_; }

 private:
  std::vector<Segment> edges_;
  // Without those along the frame's edge, through which nothing can be seen to leave.
  std::vector<Segment> open_edges_;
  Segment bounds_{};  // from the top left to the bottom right
  double sure_depth_ = 0;
};

}  // namespace cudavision::counting
