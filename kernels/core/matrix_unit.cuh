// A warp's product of a 16x16 and a 16x8 matrix of halves on the tensor cores, summed in float.
// The matrices are spread over its registers: the lanes form 8 groups of 4.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

namespace cudavision::cuda {

__device__ inline int lane_group() { return static_cast<int>(threadIdx.x % 32 / 4); }
__device__ inline int lane_in_group() { return static_cast<int>(threadIdx.x % 4); }

__device__ inline std::uint32_t word_of(__half2_raw pair) { return pair.x | pair.y << 16U; }

__device__ inline __half2 halves_in(std::uint32_t word) {
  return __halves2half2(__ushort_as_half(word), __ushort_as_half(word >> 16U));
}

__device__ inline std::uint32_t halves_of(float low, float high) {
  return word_of(__floats2half2_rn(low, high));
}

// Of the row lane_group() and the one 8 further down: the columns 2 * lane_in_group() and the next.
// Then the same, 8 columns further right.
struct LeftFactor {
  std::uint32_t words[4];
};

// Of the column lane_group(): the rows 2 * lane_in_group() and the next, and the two 8 further
// down.
struct RightFactor {
  std::uint32_t words[2];
};

// Of the row lane_group(): the columns 2 * lane_in_group() and the next, and the two 8 further
// down.
struct Product {
  float values[4];

  __device__ void add(const LeftFactor& left, const RightFactor& right) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(values[0]), "+f"(values[1]), "+f"(values[2]), "+f"(values[3])
        : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]),
          "r"(right.words[0]), "r"(right.words[1]));
#elif defined(__CUDA_ARCH__)
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
          "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+f"(values[0]), "+f"(values[1]), "+f"(values[2]), "+f"(values[3])
          : "r"(left.words[2 * half]), "r"(left.words[2 * half + 1]), "r"(right.words[half]));
    }
#endif
  }
};

}  // namespace cudavision::cuda
