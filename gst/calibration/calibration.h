// One camera's calibration, from a file of OpenCV, ROS or Kalibr.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "calibration/matrix.h"
#include "readers/user_file.h"
#include "remap/remap.h"

namespace cudavision::calibration {

enum class ModelChoice : std::uint8_t { kAuto, kRadialTangential, kEquidistant };

struct Size {
  int width;
  int height;
  bool operator==(const Size&) const = default;
};

struct Distortion {
  LensModel model;
  std::array<double, 8> coefficients;  // as in Lens
};

struct Calibration {
  std::optional<Size> size;
  Matrix camera_matrix;
  Distortion distortion;
  Matrix rectification;  // the identity if the file has none
  Matrix projection;     // the camera matrix if the file has none
};

// `camera` is a name or a position in the file, or empty for the first.
Calibration read_calibration(const UserFile& file, const std::string& camera, ModelChoice model);

}  // namespace cudavision::calibration
