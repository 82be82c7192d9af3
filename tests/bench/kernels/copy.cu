#include "arena.h"

namespace cudavision::bench {
namespace {

constexpr int kThreads = 256;
constexpr int kVectorsPerThread = 2;

__global__ void copy_kernel(const uint4* __restrict__ from, uint4* __restrict__ to,
                            std::size_t count) {
  const std::size_t first = std::size_t{blockIdx.x} * kThreads * kVectorsPerThread + threadIdx.x;
  uint4 vectors[kVectorsPerThread];
#pragma unroll
  for (int index = 0; index < kVectorsPerThread; ++index) {
    vectors[index] = from[min(first + index * kThreads, count - 1)];
  }
#pragma unroll
  for (int index = 0; index < kVectorsPerThread; ++index) {
    if (first + index * kThreads < count) {
      to[first + index * kThreads] = vectors[index];
    }
  }
}

}  // namespace

void copy_with_kernel(const void* from, void* to, std::size_t bytes, CudaStream stream) {
  const std::size_t count = bytes / sizeof(uint4);
  const cudaLaunchConfig_t config{
      .gridDim = static_cast<unsigned>((count - 1) / (kThreads * kVectorsPerThread) + 1),
      .blockDim = kThreads,
      .stream = stream};
  check(cudaLaunchKernelEx(&config, copy_kernel, static_cast<const uint4*>(from),
                           static_cast<uint4*>(to), count));
}

}  // namespace cudavision::bench
