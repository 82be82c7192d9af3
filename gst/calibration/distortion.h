// Reads a camera's lens model and its coefficients.
#pragma once

#include "calibration/calibration.h"
#include "calibration/document.h"

namespace cudavision::calibration {

// A choice other than kAuto overrules the model that the file names.
Distortion read_distortion(const Node& camera, ModelChoice choice);

}  // namespace cudavision::calibration
