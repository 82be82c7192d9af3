#include "draw/drawing.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

constexpr double kRampOne = 1 << Ramp::kBits;
constexpr double kFineOne = 1 << Shape::kFineBits;
constexpr double kWidestStroke = 1000;

int whole(double value) { return static_cast<int>(std::lrint(value)); }
int whole_above(double value) { return static_cast<int>(std::ceil(value)); }

// Within these, a ramp cannot overflow.
Point<double> near_frame(Point<double> point) {
  constexpr double kLeast = -kMaxDimension / 2.0;
  constexpr double kMost = 1.5 * kMaxDimension;
  return {std::clamp(point.x, kLeast, kMost), std::clamp(point.y, kLeast, kMost)};
}

// The distance from `origin` in the direction of a unit vector.
Ramp ramp_from(Point<double> origin, double x, double y) {
  const int per_x = whole(kRampOne * x);
  const int per_y = whole(kRampOne * y);
  return {per_x, per_y, -whole(origin.x * per_x + origin.y * per_y)};
}

// Narrows the box to the columns in which ramp + slack is not negative, in any of its rows.
void narrow(Box& box, const Ramp& ramp, int slack) {
  if (ramp.per_x == 0) {
    return;
  }
  const double best = 1.0 * ramp(0, ramp.per_y > 0 ? box.bottom - 1 : box.top) + slack;
  const int zero = static_cast<int>(clamped(-best / ramp.per_x, -1.0, 1.0 * kMaxDimension));
  if (ramp.per_x > 0) {
    box.left = larger(box.left, zero);
  } else {
    box.right = smaller(box.right, zero + 1);
  }
}

Ramp negated(const Ramp& ramp) { return {-ramp.per_x, -ramp.per_y, -ramp.offset}; }

// Of a polygon.
struct Side {
  Point<double> top;
  Point<double> bottom;
  int winding;  // 1 if the polygon runs down it, and else -1

  [[nodiscard]] double x_at(double y) const {
    return top.x + (bottom.x - top.x) * (y - top.y) / (bottom.y - top.y);
  }
  [[nodiscard]] Ramp rightward() const {
    const double length = std::hypot(bottom.x - top.x, bottom.y - top.y);
    return ramp_from(top, (bottom.y - top.y) / length, (top.x - bottom.x) / length);
  }
};

// Those that cross a row, from left to right, as indices.
void find_crossing(const std::vector<Side>& sides, int y, std::vector<int>& crossing) {
  crossing.clear();
  for (int index = 0; index < std::ssize(sides); ++index) {
    if (sides[index].top.y <= y && y < sides[index].bottom.y) {
      crossing.push_back(index);
    }
  }
  std::ranges::sort(crossing, {}, [&](int index) { return sides[index].x_at(y); });
}

// The first row after `top` in which two of those sides have changed places, or else `bottom`.
int end_of_order(const std::vector<Side>& sides, const std::vector<int>& crossing, int top,
                 int bottom) {
  for (std::size_t index = 1; index < crossing.size(); ++index) {
    const auto gap = [&](int y) {
      return sides[crossing[index]].x_at(y) - sides[crossing[index - 1]].x_at(y);
    };
    if (const int last = bottom - 1; gap(last) < -0.01) {
      bottom = top + 1 + static_cast<int>((last - top) * gap(top) / (gap(top) - gap(last)));
    }
  }
  return bottom;
}

}  // namespace

Box Shape::bounds_in_rows(int top, int bottom) const {
  Box box{bounds.left, larger(bounds.top, top), bounds.right, smaller(bounds.bottom, bottom)};
  if (kind == Kind::kBand) {
    narrow(box, ramps[0], 0);
    narrow(box, ramps[1], 0);
  } else if (kind == Kind::kStroke) {
    const int reach = (radius + (1 << kFineBits)) << (Ramp::kBits - kFineBits);
    narrow(box, ramps[1], reach);
    narrow(box, negated(ramps[1]), reach);
  }
  return box;
}

void Drawing::start(const Image& frame) {
  frame_ = &frame;
  shapes_.clear();
}

Drawing::Paint Drawing::paint(const std::array<double, 3>& rgb) const {
  Paint levels{};
  std::ranges::copy(components_of(rgb, frame_->format(), frame_->color()), levels.begin());
  levels.back() = frame_->plane(0).max_level;
  return levels;
}

void Drawing::add(Shape shape) {
  // At an odd size, the last chroma samples stand for pixels past the edge too.
  shape.bounds = intersection(shape.bounds,
                              {0, 0, round_up(frame_->width(), 2), round_up(frame_->height(), 2)});
  if (!shape.bounds.is_empty()) {
    shapes_.push_back(shape);
  }
}

void Drawing::add_box(const Box& box, const Paint& paint) {
  add({.bounds = box, .color = paint, .kind = Shape::Kind::kBox});
}

void Drawing::add_stroke(Point<double> from, Point<double> to, double width, const Paint& paint) {
  from = near_frame(from);
  to = near_frame(to);
  const double radius = std::min(width, kWidestStroke) / 2;
  const Point<double> step{to.x - from.x, to.y - from.y};
  const double length = std::sqrt(step.x * step.x + step.y * step.y);
  const Point<double> unit =
      length > 0 ? Point<double>{step.x / length, step.y / length} : Point<double>{1, 0};
  const double reach = radius + 0.5;
  add({.bounds = {whole_above(std::min(from.x, to.x) - reach),
                  whole_above(std::min(from.y, to.y) - reach),
                  whole_above(std::max(from.x, to.x) + reach),
                  whole_above(std::max(from.y, to.y) + reach)},
       .color = paint,
       .kind = Shape::Kind::kStroke,
       .ramps = {ramp_from(from, unit.x, unit.y), ramp_from(from, -unit.y, unit.x)},
       .length = whole(kFineOne * length),
       .radius = whole(kFineOne * radius)});
}

// It is cut into rows between which no side begins, ends or crosses another.
void Drawing::add_polygon(std::span<const Point<double>> corners, double opacity,
                          const Paint& paint) {
  std::vector<Side> sides;
  std::vector<int> cuts;
  for (std::size_t index = 0; index < corners.size(); ++index) {
    const Point<double> a = near_frame(corners[index]);
    const Point<double> b = near_frame(corners[(index + 1) % corners.size()]);
    sides.push_back(a.y < b.y ? Side{a, b, 1} : Side{b, a, -1});
    cuts.push_back(std::clamp(whole_above(a.y), 0, frame_->height()));
  }
  std::ranges::sort(cuts);
  std::vector<int> crossing;
  for (std::size_t cut = 1; cut < cuts.size(); ++cut) {
    for (int top = cuts[cut - 1]; top < cuts[cut];) {
      find_crossing(sides, top, crossing);
      const int bottom = end_of_order(sides, crossing, top, cuts[cut]);
      for (auto side = crossing.begin(); side != crossing.end(); ++side) {
        const Side& left = sides[*side];
        for (int winding = left.winding; winding != 0;) {
          winding += sides[*++side].winding;
        }
        add({.bounds = {0, top, kMaxDimension, bottom},
             .color = paint,
             .kind = Shape::Kind::kBand,
             .opacity = static_cast<std::uint8_t>(whole(Shape::kOpaque * opacity)),
             .ramps = {left.rightward(), negated(sides[*side].rightward())}});
      }
      top = bottom;
    }
  }
}

void Drawing::add_text(const Box& box, int offset, const Paint& paint) {
  add({.bounds = box,
       .color = paint,
       .kind = Shape::Kind::kText,
       .ramps = {Ramp{1, box.width(), offset - box.top * box.width() - box.left}}});
}

}  // namespace cudavision
