// The zoom ball as a map for the gather loops.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "zoomball/zoomball.h"

namespace cudavision {

// cos(sqrt(t) * pi / 2) for t in 0..1. Its Taylor series is in t itself, so it takes no root,
// and it vectorises, as the library's cosine does not.
template <class Real, int kTerm = 1>
CUDAVISION_PORTABLE Real quarter_cosine_of_root(Real t, Real coefficient = 1) {
  constexpr int kTermsForFullPrecision = std::is_same_v<Real, float> ? 7 : 11;
  if constexpr (kTerm == kTermsForFullPrecision) {
    return coefficient;
  } else {
    constexpr double kQuarterTurn = std::numbers::pi / 2;
    constexpr auto kRatio =
        static_cast<Real>(-kQuarterTurn * kQuarterTurn / ((2 * kTerm - 1) * 2 * kTerm));
    return coefficient + t * quarter_cosine_of_root<Real, kTerm + 1>(t, coefficient * kRatio);
  }
}

template <class Real>
class BallMap {
 public:
  BallMap(const ZoomBallParams& params, const Image& image, const Plane& plane)
      : center_{static_cast<Real>(std::ldexp(params.center_x * image.width(), -plane.shift_x)),
                static_cast<Real>(std::ldexp(params.center_y * image.height(), -plane.shift_y))},
        step_{static_cast<Real>(1 << plane.shift_x), static_cast<Real>(1 << plane.shift_y)},
        radius_squared_(static_cast<Real>(std::pow(params.radius * image.height(), 2))),
        per_radius_squared_(radius_squared_ > 0 ? 1 / radius_squared_ : 0),
        extra_zoom_(static_cast<Real>(params.zoom - 1)) {}

  [[nodiscard]] CUDAVISION_PORTABLE bool moves(int x, int count, int y) const {
    const Real closest_x =
        clamped(center_.x, static_cast<Real>(x), static_cast<Real>(x + count - 1));
    return distance_squared(closest_x - center_.x, static_cast<Real>(y) - center_.y) <
           radius_squared_;
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> source(int x, int y) const {
    const Point<Real> pixel{static_cast<Real>(x), static_cast<Real>(y)};
    const Point<Real> offset{pixel.x - center_.x, pixel.y - center_.y};
    const Real squared = distance_squared(offset.x, offset.y);
    const Real zoom = 1 + extra_zoom_ * quarter_cosine_of_root(squared * per_radius_squared_);
    const Real shrink = 1 / zoom;
    const bool in_ball = squared < radius_squared_;
    return {in_ball ? center_.x + offset.x * shrink : pixel.x,
            in_ball ? center_.y + offset.y * shrink : pixel.y};
  }

 private:
  // In pixels of the full frame, so that the ball is round on every plane.
  [[nodiscard]] CUDAVISION_PORTABLE Real distance_squared(Real x, Real y) const {
    return x * step_.x * (x * step_.x) + y * step_.y * (y * step_.y);
  }

  Point<Real> center_;
  Point<Real> step_;
  Real radius_squared_;
  Real per_radius_squared_;
  Real extra_zoom_;
};

// Whether float finds each source to about a thousandth of a pixel, which is a quarter of a level
// at the hardest edge. It does for the default ball on a 4K frame.
inline bool float_is_precise_enough(const ZoomBallParams& params, const Image& image) {
  const double radius = params.radius * image.height();
  const double extent = std::max({1.0 * image.width(), 1.0 * image.height(),
                                  std::abs(params.center_x) * image.width(),
                                  std::abs(params.center_y) * image.height()});
  const double error = 3e-7 * radius * std::abs(params.zoom - 1) + 1.2e-7 * (radius + extent);
  return error / std::pow(std::min(params.zoom, 1.0), 2) < 1.2e-3;
}

// Calls gather(interpolation, in_plane, out_plane, map) for each plane, with the interpolation as
// a compile-time constant. `nearest` works in double, as the least error can pick another pixel.
template <class Gather>
void for_each_ball_plane(const Image& in, const Image& out, const ZoomBallParams& params,
                         const Gather& gather) {
  using Linear = std::integral_constant<Interpolation, Interpolation::kLinear>;
  using Nearest = std::integral_constant<Interpolation, Interpolation::kNearest>;
  for (int index = 0; index < in.plane_count(); ++index) {
    const Plane& plane = in.plane(index);
    if (params.interpolation == Interpolation::kNearest) {
      gather(Nearest{}, plane, out.plane(index), BallMap<double>(params, in, plane));
    } else if (float_is_precise_enough(params, in)) {
      gather(Linear{}, plane, out.plane(index), BallMap<float>(params, in, plane));
    } else {
      gather(Linear{}, plane, out.plane(index), BallMap<double>(params, in, plane));
    }
  }
}

}  // namespace cudavision
