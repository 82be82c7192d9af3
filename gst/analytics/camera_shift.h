// How far a camera's pan or shake has moved the picture, judged from the boxes alone.
#pragma once

#include <span>

#include "analytics/motion.h"

namespace cudavision {

// The part of the way from the `expected` boxes to the `seen` ones that they have in common. It is
// 0 for fewer than three, and shrinks as they disagree.
Point<float> camera_shift(std::span<const Place> expected, std::span<const Place> seen);

}  // namespace cudavision
