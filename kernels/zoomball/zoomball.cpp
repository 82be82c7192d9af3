#include "gather/gather_cpu.h"
#include "zoomball/ball_map.h"

namespace cudavision::cpu {

void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params) {
  for_each_ball_plane(in, out, params,
                      [](auto interpolation, const Plane& from, const Plane& to, const auto& map) {
                        gather<decltype(interpolation)::value>(from, to, map);
                      });
}

}  // namespace cudavision::cpu
