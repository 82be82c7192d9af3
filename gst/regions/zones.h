// Finds the separate parts of a region, so that each can be hidden as coarsely as its size asks.
#pragma once

#include <vector>

#include "core/geometry.h"
#include "regions/bitmap.h"

namespace cudavision {

// The bounds of each set of non-zero pixels that touch at sides or corners, in the order of their
// first pixels.
std::vector<Box> zones_of(const Bitmap& region);

}  // namespace cudavision
