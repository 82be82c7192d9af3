#include "luma/luma.cuh"
#include "threshold.h"

namespace cudavision::cuda {
namespace {

// A View is the luma of one kind of format, and Pointwise deals its pixels out to the threads.
template <class View>
__global__ void threshold_kernel(View in, View out, Threshold maths) {
  using Run = LumaRun<View>;
  typename Pointwise<Run>::Share(in).transform(out, [&](Run run, int /*x*/, int /*y*/) {
#pragma unroll
    for (int i = 0; i < Run::kPixels; ++i) {
      run.change(i, [level = maths(run.level(in, i))](int) { return level; });
    }
    return run;
  });
}

}  // namespace

void threshold(const Image& in, const Image& out, Threshold maths, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    Pointwise<LumaRun<View>>::launch("apply the threshold", source, {stream})(
        threshold_kernel<View>, source, View(out), maths);
  });
}

}  // namespace cudavision::cuda
