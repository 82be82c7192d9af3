// Where an operation runs. Each operation has a form in `cpu`, a form in `cuda`, and one that takes
// an Executor and picks between them.
#pragma once

#include <optional>

struct CUstream_st;

namespace cudavision {

// cudaStream_t and CUstream, without their headers.
using CudaStream = CUstream_st*;

// With a stream, images are in device memory and an operation only enqueues work, in the calling
// thread's current context; a launch that fails throws std::runtime_error. Without one, images are
// in host memory and the operation has finished when it returns.
struct Executor {
  std::optional<CudaStream> stream;
};

namespace cuda {

// Throws std::runtime_error, with the remedy, unless the current context can run our kernels.
void check_device();

}  // namespace cuda
}  // namespace cudavision
