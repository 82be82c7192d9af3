#include "gather/gather_cpu.h"
#include "zoomball/ball_map.h"

namespace cudavision::cpu {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params) {
  for_each_ball_plane(in, out, params, [](int /*index*/, const auto&... what) { gather(what...); });
}

}  // namespace cudavision::cpu
