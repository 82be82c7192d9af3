// The two allocation queries: which pool we write into, and which we offer upstream.
#pragma once

#include "gpu/caps.h"
#include "gpu/gpu.h"

namespace cudavision {

// What downstream asks of a buffer, which matters when we pass on one of upstream's.
struct DownstreamNeeds {
  bool reads_video_meta = false;
  unsigned buffers_held = 0;
};

// Leaves a configured pool in `query`. With CUDA caps, `gpu` adopts the stream of downstream's
// pool.
DownstreamNeeds decide_pool(GstQuery* query, Gpu* gpu);

// With CUDA caps the pool carries our stream, which decoders and our other elements then adopt.
void propose_pool(GstQuery* query, const Gpu* gpu, unsigned buffers_held_downstream);

}  // namespace cudavision
