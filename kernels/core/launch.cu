#include <stdexcept>
#include <string>

#include "core/launch.cuh"

namespace cudavision::cuda {
namespace {

__global__ void do_nothing() {}

const char* remedy(cudaError_t result) {
  switch (result) {
    case cudaErrorInsufficientDriver:
      return " Install NVIDIA driver 580 or newer.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return " The GPU must be a T4 (sm_75) or newer, and among the build's gpu_archs.";
    default:
      return "";
  }
}

}  // namespace

void check(cudaError_t result, const char* action) {
  if (result != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA failed to ") + action + ": " +
                             cudaGetErrorString(result) + " (" + cudaGetErrorName(result) + ")." +
                             remedy(result));
  }
}

void check_device() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "load the kernels");
}

}  // namespace cudavision::cuda
