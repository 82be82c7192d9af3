// What the two CUDA forms of the blur know of each other.
#pragma once

#include "gaussian/gaussian.h"

namespace cudavision::cuda {

// A wider band no longer fits a warp's registers.
inline constexpr int kMaxTensorRadius = 32;

// For a plane of 8 bits.
void blur_on_tensor_cores(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue);
// The same for four channels, of which the last is copied.
void blur_all_but_alpha(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue);

}  // namespace cudavision::cuda
