// Kernel launches and runtime calls that report their errors.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "core/executor.h"

namespace cudavision::cuda {

// Throws std::runtime_error unless `result` is success. `action` completes "CUDA failed to ...".
void check(cudaError_t result, const char* action);

// Of the current GPU.
int multiprocessor_count();

// Whether the current GPU, with the code that was built for it, can overlap kernels.
bool can_overlap();

// A kernel that may be launched to overlap another, or be overlapped, starts by making one.
class Overlap {
 public:
  __device__ Overlap() {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
  }
  // Whatever waits for this kernel must also find the one before it finished.
  __device__ ~Overlap() {
    if ((blockIdx.x | blockIdx.y | blockIdx.z) == 0) {
      wait_for_previous();
    }
  }
  Overlap(const Overlap&) = delete;
  Overlap& operator=(const Overlap&) = delete;

  __device__ static void wait_for_previous() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
  }
};

struct Launch {
  const char* action = nullptr;
  dim3 grid;
  dim3 block;
  Queue queue;
  std::size_t shared_bytes = 0;

  template <class... Parameters, class... Arguments>
  void operator()(void (*kernel)(Parameters...), const Arguments&... arguments) const {
    cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                .val = {.programmaticStreamSerializationAllowed = 1}};
    const cudaLaunchConfig_t config{.gridDim = grid,
                                    .blockDim = block,
                                    .dynamicSmemBytes = shared_bytes,
                                    .stream = queue.stream,
                                    .attrs = &overlap,
                                    .numAttrs = queue.overlaps && can_overlap() ? 1U : 0U};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), action);
  }
};

}  // namespace cudavision::cuda
