#include <cuda_fp16.h>

#include "core/launch.cuh"
#include "tensor/convert.h"

namespace cudavision::cuda {
namespace {

constexpr unsigned kConvertThreads = 256;
constexpr unsigned kNumbersEach = 8;  // enough loads in flight to fill the memory's bandwidth

template <class From>
__global__ void convert_kernel(const From* __restrict__ from, float* __restrict__ to,
                               std::size_t count) {
  const std::size_t first = std::size_t{blockIdx.x} * kConvertThreads * kNumbersEach + threadIdx.x;
  From numbers[kNumbersEach];
#pragma unroll
  for (unsigned step = 0; step < kNumbersEach; ++step) {
    const std::size_t index = first + step * kConvertThreads;
    numbers[step] = from[index < count ? index : 0];
  }
#pragma unroll
  for (unsigned step = 0; step < kNumbersEach; ++step) {
    if (const std::size_t index = first + step * kConvertThreads; index < count) {
      to[index] = static_cast<float>(numbers[step]);
    }
  }
}

}  // namespace

void convert(const Conversion& work, CudaStream stream) {
  if (work.count == 0) {
    return;
  }
  const auto blocks = static_cast<unsigned>((work.count - 1) / kConvertThreads / kNumbersEach + 1);
  with_type<__half>(work, [&]<class From>(const From* from) {
    Launch{"convert a tensor", blocks, kConvertThreads, {stream}}(convert_kernel<From>, from,
                                                                  work.to, work.count);
  });
}

}  // namespace cudavision::cuda
