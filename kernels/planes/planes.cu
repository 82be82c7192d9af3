#include "core/launch.cuh"
#include "core/pointwise.cuh"
#include "planes/planes.h"

namespace cudavision::cuda {
namespace {

using Schedule = Pointwise<1, 128>;

Plane as_bytes(Plane plane) {
  plane.width = plane.row_bytes();
  plane.channels = 1;
  return plane;
}

__global__ void __launch_bounds__(Schedule::kThreads) copy_kernel(Plane in, Plane out) {
  Schedule::Share(in).transform(out, [](const Schedule::Run& run) { return run; });
}

// The compiler drops the loads, since nothing uses them.
__global__ void __launch_bounds__(Schedule::kThreads) fill_kernel(Plane out, std::uint32_t word) {
  Schedule::Share(out).transform(
      out, [=](const Schedule::Run&) { return Schedule::Run{{word, word, word, word}}; });
}

}  // namespace

void copy_plane(const Plane& in, const Plane& out, CudaStream stream) {
  Launch{"copy a plane", Schedule::blocks(as_bytes(in)), Schedule::kThreads, stream}(
      copy_kernel, as_bytes(in), as_bytes(out));
}

void fill_plane(const Plane& out, int level, CudaStream stream) {
  Launch{"fill a plane", Schedule::blocks(as_bytes(out)), Schedule::kThreads, stream}(
      fill_kernel, as_bytes(out), 0x01010101U * level);
}

}  // namespace cudavision::cuda
