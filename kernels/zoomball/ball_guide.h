// The zoom ball as a guide for the GPU's kernel.
//
// It works out how far a pixel moves, from how deep it lies in the ball. Both are small where the
// ball bends most, so float is far more precise for them than for the positions of a BallMap.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "gather/float_pair.h"
#include "gather/guide.h"
#include "zoomball/ball_map.h"

namespace cudavision {

class BallGuide {
 public:
  BallGuide(const ZoomBallParams& params, const Image& image, const Plane& plane)
      : map_(params, image, plane), extra_zoom_(extra_zoom_series(params.zoom)) {
    const double radius = std::max(params.radius * image.height(), 1e-9);
    const double farthest =
        std::hypot(std::max(params.center_x, 1 - params.center_x) * image.width(),
                   std::max(params.center_y, 1 - params.center_y) * image.height());
    double longest_way = 0;
    double longest_lever = 0;  // by which a rounding error moves a source
    constexpr int kSteps = 16;
    for (int step = 1; step <= kSteps; ++step) {
      const double distance = std::min(radius, farthest) * step / kSteps;
      const double share = share_at(static_cast<float>(1 - std::pow(distance / radius, 2)));
      const double way = distance * std::abs(share);
      longest_way = std::max(longest_way, way);
      longest_lever = std::max(longest_lever, way * std::max(1 - share, 1.0));
    }
    const double scale = std::exp2(-std::min(plane.shift_x, plane.shift_y));
    margin_ = static_cast<int>(1.25 * scale * longest_way) + 2;
    // The second term is for a ball so small that a column reaches far beyond it.
    error = static_cast<float>(6.5e-7 * (scale * longest_lever + kGuideRows) +
                               2e-4 * std::abs(params.zoom - 1) / radius);
    // `nearest` asks the map wherever the error could decide, so it only must not be too often.
    is_used_ = error < (snap_for(params) == Snap::kNone ? invisible_error(image) : 0.01F);

    // A ball that magnifies reads from between a pixel and the centre.
    const Point<float> center{map_.center().x.high, map_.center().y.high};
    if (params.zoom >= 1 && has_four_neighbours<float>({center.x - 1, center.y - 1}, plane) &&
        has_four_neighbours<float>({center.x + 1, center.y + 1}, plane)) {
      inner_ = {1, 1, plane.width - 1, plane.height - 1};
    }
  }

  [[nodiscard]] CUDAVISION_PORTABLE bool moves(const Box& box) const {
    const auto reach = [](FloatPair center, FloatPair per_radius, int first, int end) {
      const float closest =
          clamped(center.high, static_cast<float>(first - 1), static_cast<float>(end));
      return (closest - center.high) * per_radius.high;
    };
    const float across = reach(map_.center().x, map_.per_radius().x, box.left, box.right);
    const float down = reach(map_.center().y, map_.per_radius().y, box.top, box.bottom);
    // Fused by hand, so that the answers for a box and for a part of it round alike.
    return fmaf(down, down, across * across) < 1;
  }

  class Column {
   public:
    CUDAVISION_PORTABLE Column(const BallGuide& guide, int x, int top)
        : origin{larger(x - guide.margin_, 0), larger(top - guide.margin_, 0)},
          is_inside(guide.inner_.contains(x, top) && top + kGuideRows <= guide.inner_.bottom),
          guide_(guide),
          pixel_{static_cast<float>(x - origin.x), static_cast<float>(top - origin.y)} {
      const Point<FloatPair> offset = guide.map_.offset_of(x, top + kMiddle);
      const float per_radius = guide.map_.per_radius().y.high;
      offset_ = {offset.x.high, offset.y.high};
      depth_ = {(1 - guide.map_.reach_squared(offset)).high,
                -2 * per_radius * per_radius * offset_.y, -per_radius * per_radius};
    }

    [[nodiscard]] CUDAVISION_PORTABLE Point<float> at(int row) const {
      const float share = guide_.share_at(saturated(depth_at(row)));
      return {pixel_.x - offset_.x * share,
              pixel_.y + static_cast<float>(row) -
                  (offset_.y + static_cast<float>(row - kMiddle)) * share};
    }

    [[nodiscard]] CUDAVISION_PORTABLE bool stays(int row) const {
      return depth_at(row) < 1e-4F * depth_[2] - 1e-6F;
    }

    static constexpr bool kTouchesEdges = true;
    Point<int> origin;
    bool is_close = true;
    bool is_inside;

   private:
    static constexpr int kMiddle = kGuideRows / 2;

    [[nodiscard]] CUDAVISION_PORTABLE float depth_at(int row) const {
      const auto down = static_cast<float>(row - kMiddle);
      return depth_[0] + down * (depth_[1] + down * depth_[2]);
    }

    const BallGuide& guide_;
    Point<float> pixel_;
    Point<float> offset_{};
    std::array<float, 3> depth_{};  // by the powers of the rows from the middle one
  };

  [[nodiscard]] CUDAVISION_PORTABLE bool is_used() const { return is_used_; }
  [[nodiscard]] CUDAVISION_PORTABLE Column column(int x, int top) const { return {*this, x, top}; }

  float error = 0;

 private:
  static constexpr int kTerms = 5;

  // The Taylor series of (zoom - 1) * cos(sqrt(1 - depth) * pi / 2), from its first power on. The
  // last term makes up for those that are left out.
  static std::array<float, kTerms> extra_zoom_series(double zoom) {
    constexpr double kQuarterTurn = std::numbers::pi / 2;
    std::array<float, kTerms> series{};
    double before = 0;
    double term = kQuarterTurn / 2;
    double rest = 1;
    for (int power = 1; power < kTerms; ++power) {
      series.at(power - 1) = static_cast<float>((zoom - 1) * term);
      rest -= term;
      const double next =
          (2 * power * (2 * power - 1) * term - kQuarterTurn * kQuarterTurn * before) /
          (4 * power * (power + 1));
      before = std::exchange(term, next);
    }
    series.back() = static_cast<float>((zoom - 1) * rest);
    return series;
  }

  // The share of the way to the centre by which a source moves. `depth` is 0 on the ball's edge and
  // 1 at its centre.
  [[nodiscard]] CUDAVISION_PORTABLE float share_at(float depth) const {
    float per_depth = extra_zoom_.back();
    for (int power = kTerms - 2; power >= 0; --power) {
      per_depth = per_depth * depth + extra_zoom_[power];
    }
    const float extra = per_depth * depth;
    return extra * quick_reciprocal(1 + extra);
  }

  BallMap<FloatPair> map_;
  std::array<float, kTerms> extra_zoom_;
  int margin_ = 0;  // no source is further from its pixel
  Box inner_;       // pixels whose sources are sure to have four neighbours
  bool is_used_ = false;
};

}  // namespace cudavision
