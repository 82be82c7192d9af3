#include "gather/gather.cuh"
#include "zoomball/ball_map.h"

namespace cudavision::cuda {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream) {
  for_each_ball_plane(in, out, params, [&](int index, const auto&... what) {
    gather(what..., "run the zoom ball", Queue{stream, index > 0});
  });
}

}  // namespace cudavision::cuda
