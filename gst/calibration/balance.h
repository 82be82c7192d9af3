// Chooses how much of the camera's view the corrected picture shows.
#pragma once

#include "calibration/calibration.h"

namespace cudavision::calibration {

// From a crop with no black border at 0 to the widest view at 1. The result is that of
// cv2.getOptimalNewCameraMatrix or cv2.fisheye.estimateNewCameraMatrixForUndistortRectify, with the
// rectification applied. The camera matrix must be for `frame`.
Matrix balanced_projection(const Calibration& calibration, Size frame, double balance);

}  // namespace cudavision::calibration
