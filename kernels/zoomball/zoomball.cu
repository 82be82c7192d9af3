#include "gather/gather.cuh"
#include "zoomball/ball_map.h"

namespace cudavision::cuda {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream) {
  for_each_ball_plane(in, out, params,
                      [&](auto interpolation, const Plane& from, const Plane& to, const auto& map) {
                        gather<decltype(interpolation)::value>(from, to, map, "run the zoom ball",
                                                               stream);
                      });
}

}  // namespace cudavision::cuda
