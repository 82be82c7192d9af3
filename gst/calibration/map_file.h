// A map in NumPy's .npy format: height x width x 2, with the source's x and y for each pixel.
#pragma once

#include <vector>

#include "calibration/calibration.h"
#include "core/geometry.h"
#include "readers/user_file.h"

namespace cudavision::calibration {

// Makes every check that needs no frame, and reads only the header.
void check_map(const UserFile& file);

// Row by row. A map of another size is refused before its values are read.
std::vector<Point<float>> read_map(const UserFile& file, Size frame);

}  // namespace cudavision::calibration
