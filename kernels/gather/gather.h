// Geometric operations: each output pixel is read from wherever a map says.
//
// A map is a value with two portable functions, in the coordinates of one plane:
//   bool moves(int x, int count, int y)    false only if those pixels all stay where they are
//   Point<Real> source(int x, int y)       clamped to the plane afterwards
#pragma once

#include <cstdint>

#include "core/image.h"

namespace cudavision {

enum class Interpolation : std::uint8_t { kLinear, kNearest };

template <class Real>
struct Point {
  Real x;
  Real y;
};

// A position along one axis, as the sample at or before it and the way on to the next.
struct Footing {
  int index;
  float fraction;

  [[nodiscard]] CUDAVISION_PORTABLE int next(int size) const {
    return smaller(index + 1, size - 1);
  }
};

template <class Real>
CUDAVISION_PORTABLE Footing footing(Real position, int size) {
  const Real within = clamped(position, Real{0}, static_cast<Real>(size - 1));
  const int index = static_cast<int>(within);
  return {index, static_cast<float>(within - static_cast<Real>(index))};
}

CUDAVISION_PORTABLE std::uint32_t blend(float top_left, float top_right, float bottom_left,
                                        float bottom_right, float fraction_x, float fraction_y) {
  const float top = top_left + fraction_x * (top_right - top_left);
  const float bottom = bottom_left + fraction_x * (bottom_right - bottom_left);
  return nearest_level(top + fraction_y * (bottom - top));
}

}  // namespace cudavision
