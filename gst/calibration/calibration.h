// The files that tell cudaremap where each pixel comes from: a calibration, or a map.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

// Of one camera, in OpenCV's conventions.
struct Calibration {
  std::optional<Size> size;
  Matrix camera_matrix;
  Distortion distortion;
  Matrix rectification;  // the identity if the file has none
  Matrix projection;     // the camera matrix if the file has none
};

// `camera` is a name or a position in the file, or empty for the first.
Calibration read_calibration(const UserFile& file, const std::string& camera, ModelChoice model);

// A negative `balance` keeps the calibration's projection. Throws a Flaw if the calibration is not
// for such frames.
Lens lens_for(const Calibration& calibration, Size frame, double balance);

// Makes every check of a map that needs no frame, and reads only the header.
void check_map(const UserFile& file);

// Row by row. A map of another size is refused before its values are read.
std::vector<Point<float>> read_map(const UserFile& file, Size frame);

}  // namespace cudavision::calibration
