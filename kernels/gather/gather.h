// Geometric operations: each output pixel is read from wherever a map says.
//
// A map is a value with two portable functions, in the coordinates of one plane:
//   bool moves(int x, int count, int y)    false only if those pixels all stay where they are
//   Point<Real> source(int x, int y)       anywhere, or NaN
//
// Nearly all sources have four neighbours inside the plane. The back ends read runs of those
// without any check, and all others through read_anywhere().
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

template <class Sample, int kChannels, class Real>
CUDAVISION_PORTABLE std::uint32_t read_anywhere(const Plane& in, Point<Real> source,
                                                const Sampling& sampling) {
  const auto near_plane = [](Real position, int size) {
    const Real within = position > -1 ? smaller(position, static_cast<Real>(size)) : -1;
    return within < 0 ? Footing{-1, static_cast<float>(within + 1)} : footing(within);
  };
  const auto fetch = [&](int x, int y) {
    const int column = clamped(x, 0, in.width - 1);
    const int row = clamped(y, 0, in.height - 1);
    return sampling.repeats_edge || (column == x && row == y)
               ? in.samples<Sample>(row).template pixel<kChannels>(column)
               : sampling.outside;
  };
  source = snapped(source, sampling.snap);
  const Footing x = near_plane(source.x, in.width);
  const Footing y = near_plane(source.y, in.height);
  return blend<Sample, kChannels>({fetch(x.index, y.index), fetch(x.index + 1, y.index),
                                   fetch(x.index, y.index + 1), fetch(x.index + 1, y.index + 1)},
                                  x.fraction, y.fraction);
}

// Whether an error of this many pixels stays under half a level at the hardest edge.
inline bool is_invisible(double position_error, const Image& image) {
  return position_error * image.levels().max < 0.45;
}

}  // namespace cudavision
