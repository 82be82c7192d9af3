// GStreamer's CUDA pool, but the frames that decoders give take their memory from the Spares.
#pragma once

#include "gpu/gpu.h"

namespace cudavision {

ObjectRef<GstBufferPool> new_frame_pool(const Gpu& gpu);

}  // namespace cudavision
