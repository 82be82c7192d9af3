// What the two CUDA forms of the blur know of each other.
#pragma once

#include <span>

#include "gaussian/gaussian.h"

namespace cudavision::cuda {

// For planes of 8 bits, or of 10.
void blur_on_tensor_cores(std::span<const PlaneToBlur> planes, Queue queue);

inline constexpr int kMaxRadiusBesideAlpha = 32;
// The same for four channels of 8 bits, of which the last is copied.
void blur_all_but_alpha(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue);

}  // namespace cudavision::cuda
