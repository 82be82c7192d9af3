// A glass ball that magnifies what lies under it.
#pragma once

#include "core/executor.h"
#include "core/image.h"
#include "gather/gather.h"

namespace cudavision {

inline constexpr double kMinBallZoom = 0.1;
inline constexpr double kMaxBallZoom = 100;
inline constexpr double kMaxBallReach = 10;  // of its radius and its centre, in frames

struct ZoomBallParams {
  double zoom = 2.5;      // at the centre; above 0
  double radius = 0.5;    // of the height
  double center_x = 0.5;  // of the width
  double center_y = 0.5;  // of the height
  Interpolation interpolation = Interpolation::kLinear;
};

namespace cpu {
void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params);
}
namespace cuda {
void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream);
}

inline void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params,
                      const Executor& executor) {
  executor.stream ? cuda::zoom_ball(in, out, params, *executor.stream)
                  : cpu::zoom_ball(in, out, params);
}

}  // namespace cudavision
