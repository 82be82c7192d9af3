#include "gather/gather.cuh"
#include "zoomball/ball_guide.h"

namespace cudavision::cuda {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream) {
  for (int index = in.plane_count() - 1; index >= 0; --index) {
    const Plane& plane = in.plane(index);
    const auto through = [&](const auto& map) {
      gather(plane, out.plane(index), map, BallGuide(params, in, plane), {.snap = snap_for(params)},
             "run the zoom ball", queue_for(in, index, stream));
    };
    needs_double(in, params.interpolation) ? through(BallMap<double>(params, in, plane))
                                           : through(BallMap<FloatPair>(params, in, plane));
  }
}

}  // namespace cudavision::cuda
