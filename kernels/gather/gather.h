// Geometric operations: each output pixel is read from wherever a map says.
//
// A map is a value with two portable functions, in the coordinates of one plane:
//   bool moves(int x, int count, int y)    false only if those pixels all stay where they are
//   Point<Real> source(int x, int y)       anywhere, or NaN
// and, if Real is double, a third:
//   bool is_smooth(int x, int count, int y)    true only if it has no corner from x to x + count
//
// Nearly all sources have four neighbours inside the plane. The back ends read runs of those
// without any check, and all others with one, as read_anywhere() does.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/geometry.h"
#include "core/image.h"

namespace cudavision {

enum class Interpolation : std::uint8_t { kLinear, kNearest };

// How a source becomes a whole pixel, if it does.
enum class Snap : std::uint8_t { kNone, kDown, kToNearest };

struct Sampling {
  Snap snap = Snap::kNone;
  bool repeats_edge = true;
  std::uint32_t outside = 0;  // otherwise this pixel, as Row::pixel would give it
  float tolerance = 0;        // how far an Arc may stray from the map, in pixels
};

template <class Real>
CUDAVISION_PORTABLE Point<Real> snapped(Point<Real> source, Snap snap) {
  switch (snap) {
    case Snap::kDown:
      return {std::floor(source.x), std::floor(source.y)};
    case Snap::kToNearest:
      return {std::rint(source.x), std::rint(source.y)};
    default:
      return source;
  }
}

// From 0 up to `end`. As integers, the bits of negative numbers and of NaN are above all that.
template <class Real>
CUDAVISION_PORTABLE int is_before(Real position, int end) {
  using Bits = std::conditional_t<sizeof(Real) == sizeof(float), std::uint32_t, std::uint64_t>;
  return __builtin_bit_cast(Bits, position) < __builtin_bit_cast(Bits, static_cast<Real>(end));
}

// With `&`, since branches would keep a loop over this from vectorising.
template <class Real>
CUDAVISION_PORTABLE int has_four_neighbours(Point<Real> source, const Plane& plane) {
  return is_before(source.x, plane.width - 1) & is_before(source.y, plane.height - 1);
}

// A position along one axis, as the sample at or before it and the way on to the next.
struct Footing {
  int index;
  float fraction;
};

// For a position from 0 to 2^23.
template <class Real>
CUDAVISION_PORTABLE Footing footing(Real position) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == sizeof(float)) {
    const float whole = __fadd_rd(position, 0x1p23F);  // as in nearest_level
    return {__float_as_int(whole) & 0x7FFFFF, position - (whole - 0x1p23F)};
  }
#endif
  const int index = static_cast<int>(position);
  return {index, static_cast<float>(position - static_cast<Real>(index))};
}

// Four pixels, as Row::pixel gives them.
struct Neighbours {
  std::uint32_t top_left;
  std::uint32_t top_right;
  std::uint32_t bottom_left;
  std::uint32_t bottom_right;
};

CUDAVISION_PORTABLE float bilinear(float top_left, float top_right, float bottom_left,
                                   float bottom_right, float fraction_x, float fraction_y) {
  const float top = top_left + fraction_x * (top_right - top_left);
  const float bottom = bottom_left + fraction_x * (bottom_right - bottom_left);
  return top + fraction_y * (bottom - top);
}

template <class Sample, int kChannels>
CUDAVISION_PORTABLE std::uint32_t blend(const Neighbours& around, float fraction_x,
                                        float fraction_y) {
  std::uint32_t pixel = 0;
  for (int channel = 0; channel < kChannels; ++channel) {
    const int shift = 8 * static_cast<int>(sizeof(Sample)) * channel;
    const auto level = [=](std::uint32_t of) {
      return static_cast<float>(static_cast<int>((of >> shift) & static_cast<Sample>(-1)));
    };
    pixel |= nearest_level(bilinear(level(around.top_left), level(around.top_right),
                                    level(around.bottom_left), level(around.bottom_right),
                                    fraction_x, fraction_y))
             << shift;
  }
  return pixel;
}

#ifdef __CUDACC__
// As blend(), with 16-bit weights. One instruction weighs two bytes and adds them up, which leaves
// each level in the third byte of its sum.
template <int kChannels>
__device__ void blend_bytes(const Neighbours& around, float fraction_x, float fraction_y,
                            std::uint32_t (&levels)[kChannels]) {
  const auto weights_of_row = [=](float share) {
    return __byte_perm(__float_as_uint(share * (1 - fraction_x) + 0x1p23F),
                       __float_as_uint(share * fraction_x + 0x1p23F), 0x5410);
  };
  constexpr float kWhole = 65535;
  const std::uint32_t top_weights = weights_of_row(kWhole - kWhole * fraction_y);
  const std::uint32_t bottom_weights = weights_of_row(kWhole * fraction_y);
#pragma unroll
  for (int channel = 0; channel < kChannels; ++channel) {
    const unsigned pairs = channel < 2 ? 0x5140 : 0x7362;
    const std::uint32_t top = __byte_perm(around.top_left, around.top_right, pairs);
    const std::uint32_t bottom = __byte_perm(around.bottom_left, around.bottom_right, pairs);
    constexpr std::uint32_t kHalf = 0x8000;
    const std::uint32_t sum =
        channel % 2 == 0 ? __dp2a_lo(top_weights, top, __dp2a_lo(bottom_weights, bottom, kHalf))
                         : __dp2a_hi(top_weights, top, __dp2a_hi(bottom_weights, bottom, kHalf));
    levels[channel] = __byte_perm(sum, 0, 0x4442);
  }
}
#endif

// For any position, also NaN: one that is outside an axis of `size` comes to rest just outside.
template <class Real>
CUDAVISION_PORTABLE Footing footing_near(Real position, int size) {
  const Real within = position > -1 ? smaller(position, static_cast<Real>(size)) : -1;
  return within < 0 ? Footing{-1, static_cast<float>(within + 1)} : footing(within);
}

template <class Sample, int kChannels, class Real>
CUDAVISION_PORTABLE std::uint32_t read_anywhere(const Plane& in, Point<Real> source,
                                                const Sampling& sampling) {
  const auto fetch = [&](int x, int y) {
    const int column = clamped(x, 0, in.width - 1);
    const int row = clamped(y, 0, in.height - 1);
    return sampling.repeats_edge || (column == x && row == y)
               ? in.samples<Sample>(row).template pixel<kChannels>(column)
               : sampling.outside;
  };
  source = snapped(source, sampling.snap);
  const Footing x = footing_near(source.x, in.width);
  const Footing y = footing_near(source.y, in.height);
  const Neighbours around{fetch(x.index, y.index), fetch(x.index + 1, y.index),
                          fetch(x.index, y.index + 1), fetch(x.index + 1, y.index + 1)};
  return blend<Sample, kChannels>(around, x.fraction, y.fraction);
}

// On a GPU, where float will not do, pairs of floats will, except in this case.
inline bool needs_double(const Image& image, Interpolation interpolation) {
  return image.format().depth == 16 && interpolation == Interpolation::kLinear;
}

// The error, in pixels, that stays under half a level at the hardest edge.
inline float invisible_error(const Image& image) {
  return 0.45F / static_cast<float>(image.levels().max);
}

}  // namespace cudavision
