// The operation: each pixel becomes black or white, by its luma. It knows nothing of GStreamer.
#pragma once

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

// The pixel maths, written once for both back ends. The levels are the frame's own, so any range
// and depth will do.
struct Threshold {
  int least_white;
  Levels levels;

  CUDAVISION_PORTABLE int operator()(int luma) const {
    return luma >= least_white ? levels.white : levels.black;
  }
};

// These write the planes of the luma only.
namespace cpu {
void threshold(const Image& in, const Image& out, Threshold maths);
}
namespace cuda {
void threshold(const Image& in, const Image& out, Threshold maths, CudaStream stream);
}

}  // namespace cudavision
