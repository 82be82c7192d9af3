// Positions and rectangles, in pixels. A pixel's centre has whole coordinates.
#pragma once

#include "core/portable.h"

namespace cudavision {

template <class Real>
struct alignas(2 * sizeof(Real)) Point {
  Real x;
  Real y;
};

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

// `right` and `bottom` are the first column and row past it.
struct Box {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  [[nodiscard]] CUDAVISION_PORTABLE int width() const { return right - left; }
  [[nodiscard]] CUDAVISION_PORTABLE int height() const { return bottom - top; }
  [[nodiscard]] CUDAVISION_PORTABLE bool is_empty() const { return right <= left || bottom <= top; }
  [[nodiscard]] CUDAVISION_PORTABLE bool contains(int x, int y) const {
    return x >= left && x < right && y >= top && y < bottom;
  }
  bool operator==(const Box&) const = default;
};

CUDAVISION_PORTABLE Box intersection(const Box& a, const Box& b) {
  return {larger(a.left, b.left), larger(a.top, b.top), smaller(a.right, b.right),
          smaller(a.bottom, b.bottom)};
}

inline double area_of(const Box& box) {
  return box.is_empty() ? 0 : 1.0 * box.width() * box.height();
}

// Their intersection as a share of their union.
inline double overlap_of(const Box& a, const Box& b) {
  const double common = area_of(intersection(a, b));
  return common > 0 ? common / (area_of(a) + area_of(b) - common) : 0;
}

// The least box that holds both.
inline Box hull(const Box& a, const Box& b) {
  if (a.is_empty() || b.is_empty()) {
    return a.is_empty() ? b : a;
  }
  return {smaller(a.left, b.left), smaller(a.top, b.top), larger(a.right, b.right),
          larger(a.bottom, b.bottom)};
}

}  // namespace cudavision
