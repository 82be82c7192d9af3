// What pixel maths needs in order to be written once for the CPU and the GPU.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define CUDAVISION_PORTABLE __host__ __device__ __forceinline__
#else
#define CUDAVISION_PORTABLE inline
#endif

namespace cudavision {

// By value and free of branches, unlike std::min and std::max, so that loops over them vectorise.
template <class T>
CUDAVISION_PORTABLE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CUDAVISION_PORTABLE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
CUDAVISION_PORTABLE constexpr T clamped(T value, T low, T high) {
  return smaller(larger(value, low), high);
}

// Clamped to 0..1, which a GPU does for nothing.
CUDAVISION_PORTABLE float saturated(float value) {
#ifdef __CUDA_ARCH__
  return __saturatef(value);
#else
  return clamped(value, 0.F, 1.F);
#endif
}

CUDAVISION_PORTABLE constexpr int divide_up(int value, int divisor) {
  return (value + divisor - 1) / divisor;
}

CUDAVISION_PORTABLE constexpr int round_up(int value, int multiple) {
  return divide_up(value, multiple) * multiple;
}

// Added to a value in 0..2^23, it leaves the nearest integer in the mantissa. That costs a GPU an
// eighth of a conversion instruction.
inline constexpr float kFirstWithoutFraction = 0x1p23F;

// The integer nearest to a value in 0..2^23.
CUDAVISION_PORTABLE std::uint32_t nearest_level(float value) {
#ifdef __CUDA_ARCH__
  return __float_as_uint(value + kFirstWithoutFraction) & 0x7FFFFFU;
#else
  return __builtin_bit_cast(std::uint32_t, value + kFirstWithoutFraction) & 0x7FFFFFU;
#endif
}

// In float, these are good to a few units in the last place, and one instruction on a GPU.
CUDAVISION_PORTABLE float quick_sqrt(float value) {
#ifdef __CUDA_ARCH__
  float root = 0;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(value));
  return root;
#else
  return std::sqrt(value);
#endif
}

CUDAVISION_PORTABLE float quick_reciprocal(float value) {
#ifdef __CUDA_ARCH__
  float reciprocal = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(value));
  return reciprocal;
#else
  return 1 / value;
#endif
}

CUDAVISION_PORTABLE double quick_sqrt(double value) { return sqrt(value); }
CUDAVISION_PORTABLE double quick_reciprocal(double value) { return 1 / value; }

}  // namespace cudavision
