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

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "find the GPU");
  return device;
}

// Of the code that runs on the current GPU, such as 75.
int built_generation() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "load the kernels");
  return attributes.ptxVersion;
}

}  // namespace

void check(cudaError_t result, const char* action) {
  if (result != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA failed to ") + action + ": " +
                             cudaGetErrorString(result) + " (" + cudaGetErrorName(result) + ")." +
                             remedy(result));
  }
}

int multiprocessor_count() {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_device()),
        "query the GPU");
  return count;
}

bool can_overlap() {
  thread_local int device = -1;
  thread_local bool answer = false;
  if (const int current = current_device(); current != device) {
    answer = built_generation() >= 90;
    device = current;
  }
  return answer;
}

void check_device() { built_generation(); }

}  // namespace cudavision::cuda
