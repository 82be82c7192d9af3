#include "calibration/balance.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "calibration/flaw.h"

namespace cudavision::calibration {
namespace {

// Where a ray meets the plane at distance 1.
using Ray = Point<double>;
using Coefficients = std::array<double, 8>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Flaw unbounded_view() {
  return Flaw(
      "has a lens whose view does not fit a flat picture, as at 180 degrees or more, so `balance` "
      R"(cannot frame it. Leave that at -1, and choose the view with a "projection_matrix".)");
}

Ray undo_radial_tangential(Ray seen, const Coefficients& coefficients) {
  const auto [k1, k2, p1, p2, k3, k4, k5, k6] = coefficients;
  // OpenCV stops here. More steps would be nearer the truth on a wide lens, but frame it otherwise.
  constexpr int kSteps = 5;
  Ray ray = seen;
  for (int step = 0; step < kSteps; ++step) {
    const auto [x, y] = ray;
    const double r2 = x * x + y * y;
    const double gain =
        (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
    if (gain < 0) {
      return seen;
    }
    ray = {(seen.x - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)) / gain,
           (seen.y - 2 * p2 * x * y - p1 * (r2 + 2 * y * y)) / gain};
  }
  return ray;
}

// Finds the ray's angle from the axis by Newton's method.
Ray undo_equidistant(Ray seen, const Coefficients& k) {
  const double radius = std::hypot(seen.x, seen.y);
  double angle = radius;
  for (int step = 0; step < 20; ++step) {
    const double a2 = angle * angle;
    const double excess =
        angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3])))) - radius;
    if (std::abs(excess) < 1e-12 && angle >= 0 && angle < std::numbers::pi / 2) {
      const double gain = radius > 0 ? std::tan(angle) / radius : 1;
      return {seen.x * gain, seen.y * gain};
    }
    angle -= excess / (1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3]))));
  }
  throw unbounded_view();
}

Ray rectified_ray(const Calibration& calibration, double column, double row) {
  const Point<double> focal = focal_length(calibration.camera_matrix);
  const Point<double> centre = principal_point(calibration.camera_matrix);
  const Ray seen{(column - centre.x) / focal.x, (row - centre.y) / focal.y};
  const auto& [model, coefficients] = calibration.distortion;
  const auto [x, y] = model == LensModel::kEquidistant ? undo_equidistant(seen, coefficients)
                                                       : undo_radial_tangential(seen, coefficients);
  const Matrix& r = calibration.rectification;
  const double depth = r[6] * x + r[7] * y + r[8];
  if (!(depth > 0)) {
    throw unbounded_view();
  }
  return {(r[0] * x + r[1] * y + r[2]) / depth, (r[3] * x + r[4] * y + r[5]) / depth};
}

struct Span {
  double low = kInfinity;
  double high = -kInfinity;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

// The curved edges of the view along one axis.
struct Edges {
  Span first;
  Span last;
  Span all;
};

struct Axis {
  double focal_length;
  double principal_point;
};

Axis fit_between(const Edges& edges, int pixels, double balance) {
  const auto fit = [pixels](double low, double high) {
    const double focal = (pixels - 1) / (high - low);
    return Axis{focal, -focal * low};
  };
  const Axis inner = fit(edges.first.high, edges.last.low);
  const Axis outer = fit(edges.all.low, edges.all.high);
  return {std::lerp(inner.focal_length, outer.focal_length, balance),
          std::lerp(inner.principal_point, outer.principal_point, balance)};
}

// Between the rectangles inside and around the frame's outline, each axis on its own.
Matrix fit_outline(const Calibration& calibration, Size frame, double balance) {
  constexpr int kSegments = 8;
  const double right = frame.width - 1;
  const double bottom = frame.height - 1;
  Edges across;
  Edges down;
  const auto trace = [&](double column, double row) {
    const Ray ray = rectified_ray(calibration, column, row);
    across.all.include(ray.x);
    down.all.include(ray.y);
    return ray;
  };
  for (int index = 0; index <= kSegments; ++index) {
    const double part = static_cast<double>(index) / kSegments;
    across.first.include(trace(0, part * bottom).x);
    across.last.include(trace(right, part * bottom).x);
    down.first.include(trace(part * right, 0).y);
    down.last.include(trace(part * right, bottom).y);
  }
  const Axis x = fit_between(across, frame.width, balance);
  const Axis y = fit_between(down, frame.height, balance);
  return pinhole({x.focal_length, y.focal_length}, {x.principal_point, y.principal_point});
}

// A fisheye's corners lie too far out, so the middles of its sides count, and one zoom serves both
// axes. Like OpenCV, this measures both in the horizontal focal length.
Matrix fit_side_middles(const Calibration& calibration, Size frame, double balance) {
  const Point<double> half{frame.width / 2.0, frame.height / 2.0};
  const Ray left = rectified_ray(calibration, 0, std::floor(half.y));
  const Ray right = rectified_ray(calibration, frame.width, std::floor(half.y));
  const Ray top = rectified_ray(calibration, std::floor(half.x), 0);
  const Ray bottom = rectified_ray(calibration, std::floor(half.x), frame.height);
  const Ray centre{(left.x + right.x + top.x + bottom.x) / 4,
                   (left.y + right.y + top.y + bottom.y) / 4};

  const Point<double> focal = focal_length(calibration.camera_matrix);
  const auto [widest, tightest] =
      std::minmax({half.x / (centre.x - left.x), half.x / (right.x - centre.x),
                   half.y / (centre.y - top.y), half.y / (bottom.y - centre.y)});
  const double length = std::lerp(tightest, widest, balance);
  return pinhole({length, length * focal.y / focal.x},
                 {half.x - length * centre.x, half.y - length * centre.y});
}

}  // namespace

Matrix balanced_projection(const Calibration& calibration, Size frame, double balance) {
  const Matrix projection = calibration.distortion.model == LensModel::kEquidistant
                                ? fit_side_middles(calibration, frame, balance)
                                : fit_outline(calibration, frame, balance);
  if (const auto [x, y] = focal_length(projection); x > 0 && y > 0) {
    return projection;
  }
  throw unbounded_view();
}

}  // namespace cudavision::calibration
