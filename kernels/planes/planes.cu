#include "core/pointwise.cuh"
#include "planes/planes.h"

namespace cudavision::cuda {
namespace {

template <class Sample>
using Schedule = Pointwise<VectorRun<Sample, 1>>;

template <class Sample>
__global__ void __launch_bounds__(Schedule<Sample>::kThreads) copy_kernel(Plane in, Plane out) {
  const Overlap overlap;
  typename Schedule<Sample>::Share(in.at(blockIdx.z))
      .transform(out.at(blockIdx.z), [](const auto& run, int, int) { return run; });
}

// The compiler drops the loads, since nothing uses them.
template <class Sample>
__global__ void __launch_bounds__(Schedule<Sample>::kThreads) fill_kernel(Plane out, int level) {
  const Overlap overlap;
  const std::uint32_t word = level * (sizeof(Sample) == 1 ? 0x01010101U : 0x10001U);
  typename Schedule<Sample>::Share(out).transform(
      out, [=](const auto&, int, int) { return VectorRun<Sample, 1>{{word, word, word, word}}; });
}

}  // namespace

void copy_plane(const Plane& in, const Plane& out, Queue queue) {
  with_flat_layout(in, [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    Schedule<Sample>::launch("copy a plane", in.flattened(), queue, in.stack.count())(
        copy_kernel<Sample>, in.flattened(), out.flattened());
  });
}

void fill_plane(const Plane& out, int level, Queue queue) {
  with_flat_layout(out, [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    Schedule<Sample>::launch("fill a plane", out.flattened(), queue)(fill_kernel<Sample>,
                                                                     out.flattened(), level);
  });
}

}  // namespace cudavision::cuda
