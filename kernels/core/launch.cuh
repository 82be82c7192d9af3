// Kernel launches and runtime calls that report their errors.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "core/executor.h"

namespace cudavision::cuda {

// Throws std::runtime_error unless `result` is success. `action` completes "CUDA failed to ...".
void check(cudaError_t result, const char* action);

struct Launch {
  const char* action = nullptr;
  dim3 grid;
  dim3 block;
  CudaStream stream = nullptr;
  std::size_t shared_bytes = 0;

  template <class... Parameters, class... Arguments>
  void operator()(void (*kernel)(Parameters...), const Arguments&... arguments) const {
    const cudaLaunchConfig_t config{
        .gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared_bytes, .stream = stream};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), action);
  }
};

}  // namespace cudavision::cuda
