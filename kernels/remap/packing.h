// How pack_lens and pack_map lay out their patches: those of the first plane, and then those that
// all subsampled planes share.
#pragma once

#include "gather/map_patch.h"

namespace cudavision {

// `nearest` asks the lens itself wherever this much could pick another pixel.
inline float patch_error(const Image& image, Interpolation interpolation) {
  return interpolation == Interpolation::kLinear ? invisible_error(image) : 2e-4F;
}

inline int first_patch_of(const Image& image, const Plane& plane) {
  return plane.shift_x == 0 ? 0 : PatchGuide::count_for(image.plane(0));
}

inline PatchGuide patches_in(const void* packed, const Image& image, const Plane& plane,
                             Interpolation interpolation) {
  return packed == nullptr
             ? PatchGuide()
             : PatchGuide(static_cast<const MapPatch*>(packed) + first_patch_of(image, plane),
                          plane, patch_error(image, interpolation));
}

}  // namespace cudavision
