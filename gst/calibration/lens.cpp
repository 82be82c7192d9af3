#include "calibration/lens.h"

#include <algorithm>
#include <cmath>

#include "calibration/balance.h"
#include "calibration/flaw.h"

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
