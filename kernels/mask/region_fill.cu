#include "luma/luma.cuh"
#include "mask/region_fill.h"

namespace cudavision::cuda {
namespace {

constexpr int kThreads = 256;

template <class View>
__global__ void __launch_bounds__(kThreads) region_kernel(View ins, View outs, RegionFill fill) {
  using Run = LumaRun<View>;
  using Levels = PixelRun<std::uint8_t, 1, Run::kPixels>;
  const View in = ins.of_frame(blockIdx.z);
  const View out = outs.of_frame(blockIdx.z);
  const Plane region = fill.region.at(blockIdx.z, 0);
  const unsigned runs_per_row = divide_up(in.width, Run::kPixels);
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const int x = static_cast<int>(index % runs_per_row) * Run::kPixels;
  const int y = static_cast<int>(index / runs_per_row);
  if (y >= in.height) {
    return;
  }
  with_access(Run::fits(in, x) && Run::fits(out, x) && Levels::fits(region, x), [&](auto access) {
    const Levels levels = Levels::load(region, x, y, access);
    Run run = Run::load(in, x, y, access);
#pragma unroll
    for (int i = 0; i < Run::kPixels; ++i) {
      int component = 0;
      run.change(i, [&](int level) { return fill.filled(level, component++, levels.as_float(i)); });
    }
    run.store(out, x, y, access);
  });
}

}  // namespace

void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    if constexpr (sizeof(typename View::Sample) == 1) {
      const int runs = divide_up(source.width, LumaRun<View>::kPixels) * source.height;
      Launch{
          "fill the mask", dim3(divide_up(runs, kThreads), 1, source.frames()), kThreads, {stream}}(
          region_kernel<View>, source, View(out), fill);
    }
  });
}

}  // namespace cudavision::cuda
