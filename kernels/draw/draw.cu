#include "core/topmost.cuh"
#include "draw/draw.h"

namespace cudavision::cuda {
namespace {

template <class Sample>
__global__ void __launch_bounds__(kBoxThreads)
    draw_kernel(Plane plane, const __grid_constant__ PlacedPlates plates) {
  for_each_topmost_pixel(
      plates.count, [&](int index) { return plates.list[index].box; },
      [&](int index, int x, int y) { plates.list[index].template paint<Sample>(plane, x, y); });
}

}  // namespace

void draw_plates(const Plane& plane, const PlacedPlates& plates, CudaStream stream) {
  const dim3 grid =
      grid_for_boxes(plates.count, [&](int index) { return plates.list.at(index).box; });
  Launch{"draw the overlay", grid, kBoxThreads, {stream}}(
      plane.sample_bytes() == 1 ? draw_kernel<std::uint8_t> : draw_kernel<std::uint16_t>, plane,
      plates);
}

}  // namespace cudavision::cuda
