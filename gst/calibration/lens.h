// Fits a calibration to a stream.
#pragma once

#include "calibration/calibration.h"

namespace cudavision::calibration {

// A negative `balance` keeps the calibration's projection. Throws a Flaw if the calibration is not
// for such frames.
Lens lens_for(const Calibration& calibration, Size frame, double balance);

}  // namespace cudavision::calibration
