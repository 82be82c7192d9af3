#include "gather/gather.cuh"
#include "remap/maps.h"
#include "remap/packing.h"

namespace cudavision::cuda {
namespace {

auto gather_with_patches(const void* packed, const Image& image, Interpolation interpolation,
                         const char* action, CudaStream stream) {
  return [=, &image](int index, const Plane& in, const Plane& out, const auto& map,
                     const Sampling& sampling) {
    gather(in, out, map, patches_in(packed, image, in, interpolation), sampling, action,
           queue_for(image, index, stream));
  };
}

}  // namespace

void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation,
               CudaStream stream, const void* packed) {
  constexpr const char* kAction = "correct the lens";
  const auto unguided = [&](int index, const Plane& from, const Plane& to, const auto& map,
                            const Sampling& sampling) {
    gather(from, to, map, NoGuide{}, sampling, kAction, queue_for(in, index, stream));
  };
  if (needs_double(in, interpolation)) {
    for_each_lens_plane<double>(in, out, lens, interpolation, unguided);
  } else if (packed == nullptr && float_will_do_for_lens(in, interpolation)) {
    for_each_lens_plane<float>(in, out, lens, interpolation, unguided);
  } else {
    for_each_lens_plane<FloatPair>(in, out, lens, interpolation,
                                   gather_with_patches(packed, in, interpolation, kAction, stream));
  }
}

void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation,
           CudaStream stream, const void* packed) {
  for_each_table_plane(in, out, map, interpolation,
                       gather_with_patches(packed, in, interpolation, "remap the frame", stream));
}

}  // namespace cudavision::cuda
