// Takes the place of gpu_session.cpp where libtorch was built without CUDA.
#include "infer/runtimes/torch/gpu_session.h"

namespace cudavision {

std::unique_ptr<GpuSession> open_gpu_session(int /*device*/, GstDebugCategory* /*log*/) {
  return nullptr;
}

}  // namespace cudavision
