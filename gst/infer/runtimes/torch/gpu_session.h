// All that needs a libtorch with CUDA: a model's own stream, and its CUDA graphs.
#pragma once

#include <functional>
#include <memory>

#include "gpu/driver.h"

namespace cudavision {

// While it lives, libtorch's work on this thread goes to its stream. The GPU's primary context must
// be current throughout.
class GpuSession : NoCopy {
 public:
  virtual ~GpuSession() = default;

  [[nodiscard]] virtual CUstream stream() const = 0;

  // Null if the work cannot be a graph, as when it reads a result on the way. A session's graphs
  // share their memory, so they run one at a time, and must not outlive it.
  virtual driver::Graph capture(const std::function<void()>& work) = 0;
};

// Null where libtorch has no CUDA that works.
std::unique_ptr<GpuSession> open_gpu_session(int device, GstDebugCategory* log);

}  // namespace cudavision
