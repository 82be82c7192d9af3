// Fits a calibration to a stream: to its size, and to how much of the view it is to show.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "calibration/calibration.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

// A side may be a pixel off, as in 854x480 for 16:9.
void check_aspect(Size calibrated, Size frame) {
  const double width = calibrated.width;
  const double height = calibrated.height;
  if (std::abs(frame.width * height - frame.height * width) > std::max(width, height)) {
    throw Flaw(
        "is for {}x{}, but the frames are {}x{}, which is another aspect ratio. Calibrate in this "
        "mode of the camera, or correct the frames before they are cropped or stretched.",
        calibrated.width, calibrated.height, frame.width, frame.height);
  }
}

// Without a size, the principal point is the only sign that the numbers are for other frames.
void check_centred(Point<double> centre, Size frame) {
  constexpr double kMaxOffset = 0.15;
  if (std::abs(centre.x / frame.width - 0.5) > kMaxOffset ||
      std::abs(centre.y / frame.height - 0.5) > kMaxOffset) {
    throw Flaw(
        "has no image size, and its principal point ({:g}, {:g}) is far from the centre of the "
        R"({}x{} frames. Add the "image_width" and "image_height" that it was made for.)",
        centre.x, centre.y, frame.width, frame.height);
  }
}

Calibration scaled_to(Size frame, Calibration calibration) {
  if (!calibration.size) {
    check_centred(principal_point(calibration.camera_matrix), frame);
    return calibration;
  }
  check_aspect(*calibration.size, frame);
  const double x = static_cast<double>(frame.width) / calibration.size->width;
  const double y = static_cast<double>(frame.height) / calibration.size->height;
  // What stays in place is the picture's corner, half a pixel before the first pixel's centre.
  const Matrix scaling = pinhole({x, y}, {(x - 1) / 2, (y - 1) / 2});
  calibration.size = frame;
  calibration.camera_matrix = product(scaling, calibration.camera_matrix);
  calibration.projection = product(scaling, calibration.projection);
  return calibration;
}

// Where a ray meets the plane at distance 1.
using Ray = Point<double>;
using Coefficients = std::array<double, 8>;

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
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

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

// From a crop with no black border at 0 to the widest view at 1. The result is that of
// cv2.getOptimalNewCameraMatrix or cv2.fisheye.estimateNewCameraMatrixForUndistortRectify, with the
// rectification applied. The camera matrix must be for `frame`.
Matrix balanced_projection(const Calibration& calibration, Size frame, double balance) {
  const Matrix projection = calibration.distortion.model == LensModel::kEquidistant
                                ? fit_side_middles(calibration, frame, balance)
                                : fit_outline(calibration, frame, balance);
  if (const auto [x, y] = focal_length(projection); x > 0 && y > 0) {
    return projection;
  }
  throw unbounded_view();
}

}  // namespace

Lens lens_for(const Calibration& calibration, Size frame, double balance) {
  const Calibration scaled = scaled_to(frame, calibration);
  const Matrix projection =
      balance < 0 ? scaled.projection : balanced_projection(scaled, frame, balance);
  const Matrix ray_from_pixel = inverse(product(projection, scaled.rectification));
  if (!std::ranges::all_of(ray_from_pixel, [](double value) { return std::isfinite(value); })) {
    throw Flaw("has matrices that cannot be inverted. Calibrate again.");
  }
  return {scaled.distortion.model, ray_from_pixel, scaled.distortion.coefficients,
          focal_length(scaled.camera_matrix), principal_point(scaled.camera_matrix)};
}

}  // namespace cudavision::calibration
