// Fits a region to the frame.
#pragma once

#include "regions/bitmap.h"

namespace cudavision {

// An axis that grows is interpolated between pixel centres. One that shrinks is averaged by area.
Bitmap scaled(const Bitmap& source, int width, int height);

}  // namespace cudavision
