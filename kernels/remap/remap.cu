#include "gather/gather.cuh"
#include "remap/maps.h"

namespace cudavision::cuda {

void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation,
               CudaStream stream) {
  for_each_lens_plane(in, out, lens, interpolation, [&](int index, const auto&... what) {
    gather(what..., "correct the lens", Queue{stream, index > 0});
  });
}

void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation,
           CudaStream stream) {
  for_each_table_plane(in, out, map, interpolation, [&](int index, const auto&... what) {
    gather(what..., "remap the frame", Queue{stream, index > 0});
  });
}

}  // namespace cudavision::cuda
