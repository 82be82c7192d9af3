#include "gather/gather.cuh"
#include "zoomball/ball_guide.h"

namespace cudavision::cuda {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream) {
  constexpr const char* kAction = "run the zoom ball";
  const Sampling sampling{.snap = snap_for(params)};
  const auto map_for = [&](const Plane& plane) { return BallMap<FloatPair>(params, in, plane); };
  const auto guide_for = [&](const Plane& plane) { return BallGuide(params, in, plane); };
  if (in.plane_count() == 2) {
    gather_two_planes(in, out, map_for, guide_for, sampling, kAction, stream);
    return;
  }
  for (int index = in.plane_count() - 1; index >= 0; --index) {
    const Plane& plane = in.plane(index);
    const auto through = [&](const auto& map) {
      gather(plane, out.plane(index), map, guide_for(plane), sampling, kAction,
             queue_for(in, index, stream));
    };
    needs_double(in, params.interpolation) ? through(BallMap<double>(params, in, plane))
                                           : through(map_for(plane));
  }
}

}  // namespace cudavision::cuda
