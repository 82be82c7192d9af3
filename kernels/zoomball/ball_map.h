// The zoom ball as a map for the gather loops.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "zoomball/zoomball.h"

namespace cudavision {

constexpr double quarter_cosine_term(int power) {
  constexpr double kQuarterTurn = std::numbers::pi / 2;
  double term = 1;
  for (int each = 1; each <= power; ++each) {
    term *= -kQuarterTurn * kQuarterTurn / ((2 * each - 1) * 2 * each);
  }
  return term;
}

// cos(sqrt(t) * pi / 2) for t in 0..1. Its Taylor series is in t itself, so it takes no root,
// and it vectorises, as the library's cosine does not.
template <class Real, int kPower = 0>
CUDAVISION_PORTABLE Real quarter_cosine_of_root(Real t) {
  constexpr int kTermsForFullPrecision = std::is_same_v<Real, float> ? 7 : 11;
  constexpr auto kCoefficient = static_cast<Real>(quarter_cosine_term(kPower));
  if constexpr (kPower + 1 == kTermsForFullPrecision) {
    return kCoefficient;
  } else {
    return kCoefficient + t * quarter_cosine_of_root<Real, kPower + 1>(t);
  }
}

template <class Real>
class BallMap {
 public:
  BallMap() = default;
  BallMap(const ZoomBallParams& params, const Image& image, const Plane& plane)
      : center_{static_cast<Real>(std::ldexp(params.center_x * image.width(), -plane.shift_x)),
                static_cast<Real>(std::ldexp(params.center_y * image.height(), -plane.shift_y))},
        per_radius_{per_radius_of(params, image, plane.shift_x),
                    per_radius_of(params, image, plane.shift_y)},
        extra_zoom_(static_cast<Real>(params.zoom - 1)) {}

  [[nodiscard]] CUDAVISION_PORTABLE bool moves(int x, int count, int y) const {
    const Real closest_x =
        clamped(center_.x, static_cast<Real>(x), static_cast<Real>(x + count - 1));
    return reach_squared({closest_x - center_.x, static_cast<Real>(y) - center_.y}) < 1;
  }

  // It has a corner on the ball's edge.
  [[nodiscard]] CUDAVISION_PORTABLE bool is_smooth(int x, int count, int y) const {
    return moves(x, 1, y) && moves(x + count, 1, y);
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> source(int x, int y) const {
    const Point<Real> pixel{static_cast<Real>(x), static_cast<Real>(y)};
    const Point<Real> offset = offset_of(x, y);
    const Real squared = reach_squared(offset);
    const Real shrink = quick_reciprocal(1 + extra_zoom_ * quarter_cosine_of_root(squared));
    return {squared < 1 ? center_.x + offset.x * shrink : pixel.x,
            squared < 1 ? center_.y + offset.y * shrink : pixel.y};
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> offset_of(int x, int y) const {
    return {static_cast<Real>(x) - center_.x, static_cast<Real>(y) - center_.y};
  }

  // 1 on the ball's edge.
  [[nodiscard]] CUDAVISION_PORTABLE Real reach_squared(Point<Real> offset) const {
    const Point<Real> reach{offset.x * per_radius_.x, offset.y * per_radius_.y};
    return reach.y * reach.y + reach.x * reach.x;
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> center() const { return center_; }
  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> per_radius() const { return per_radius_; }

 private:
  // The radius is in pixels of the full frame, so that the ball is round on every plane.
  static Real per_radius_of(const ZoomBallParams& params, const Image& image, int shift) {
    constexpr double kLeastRadius = 1e-9;
    return static_cast<Real>(std::exp2(shift) /
                             std::max(params.radius * image.height(), kLeastRadius));
  }

  Point<Real> center_{};
  Point<Real> per_radius_{};
  Real extra_zoom_ = 0;
};

// It is for the default ball on a 4K frame of 8 bits.
inline bool float_is_precise_enough(const ZoomBallParams& params, const Image& image) {
  const double radius = params.radius * image.height();
  const double extent = std::max({1.0 * image.width(), 1.0 * image.height(),
                                  std::abs(params.center_x) * image.width(),
                                  std::abs(params.center_y) * image.height()});
  const double error = 3e-7 * radius * std::abs(params.zoom - 1) + 1.2e-7 * (radius + extent);
  return error / std::pow(std::min(params.zoom, 1.0), 2) < invisible_error(image);
}

inline Snap snap_for(const ZoomBallParams& params) {
  return params.interpolation == Interpolation::kLinear ? Snap::kNone : Snap::kDown;
}

// For the CPU and for floating-point tensors, calls gather(index, in_plane, out_plane, map,
// sampling) for each plane. `nearest` works in
// double, as the least error can pick another pixel. For more than 8 bits, the ball bends too much
// for most arcs.
template <class Gather>
void for_each_ball_plane(const Image& in, const Image& out, const ZoomBallParams& params,
                         const Gather& gather) {
  const bool is_linear = params.interpolation == Interpolation::kLinear;
  const Sampling sampling{
      .snap = snap_for(params),
      .tolerance = is_linear && in.format().depth == 8 ? invisible_error(in) : 0};
  for (int index = 0; index < in.plane_count(); ++index) {
    const Plane& plane = in.plane(index);
    if (is_linear && float_is_precise_enough(params, in)) {
      gather(index, plane, out.plane(index), BallMap<float>(params, in, plane), sampling);
    } else {
      gather(index, plane, out.plane(index), BallMap<double>(params, in, plane), sampling);
    }
  }
}

}  // namespace cudavision
