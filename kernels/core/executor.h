// Where an operation runs. Each operation has a form in `cpu`, a form in `cuda`, and one that takes
// an Executor and picks between them.
#pragma once

#include <optional>

struct CUstream_st;

namespace cudavision {

// cudaStream_t and CUstream, without their headers.
using CudaStream = CUstream_st*;

// Where a kernel goes. One that needs nothing of the operation's previous kernel, as when it works
// on another plane, may overlap it. That hides the microseconds in which a kernel starts and ends.
struct Queue {
  CudaStream stream = nullptr;
  bool overlaps = false;
};

// With a stream, images are in device memory and an operation only enqueues work, in the calling
// thread's current context; a launch that fails throws std::runtime_error. Without one, images are
// in host memory and the operation has finished when it returns.
struct Executor {
  std::optional<CudaStream> stream;

  // For an operation that makes one launch a plane, in their order.
  [[nodiscard]] std::optional<Queue> for_plane(int index) const {
    return stream ? std::optional(Queue{*stream, index > 0}) : std::nullopt;
  }
};

namespace cuda {

// Throws std::runtime_error, with the remedy, unless the current context can run our kernels.
void check_device();

}  // namespace cuda
}  // namespace cudavision
