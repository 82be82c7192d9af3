#include "gray/gray.h"
#include "luma/luma.cuh"

namespace cudavision::cuda {
namespace {

template <class View>
__global__ void __launch_bounds__(Pointwise<LumaRun<View>>::kThreads)
    gray_kernel(View ins, View outs) {
  using Run = LumaRun<View>;
  const View in = ins.of_frame(blockIdx.z);
  const View out = outs.of_frame(blockIdx.z);
  typename Pointwise<Run>::Share(in).transform(out, [&](const Run& run, int, int) {
    Run gray = run;
#pragma unroll
    for (int i = 0; i < Run::kPixels; ++i) {
      gray.change(i, [level = run.level(in, i)](int) { return level; });
    }
    return gray;
  });
}

}  // namespace

void gray_rgb(const Image& in, const Image& out, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    if constexpr (View::kComponents == 3) {
      Pointwise<LumaRun<View>>::launch("make the frame grey", source, {stream}, source.frames())(
          gray_kernel<View>, source, View(out));
    }
  });
}

}  // namespace cudavision::cuda
