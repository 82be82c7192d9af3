// The CPU loop of every geometric operation.
#pragma once

#include <algorithm>
#include <array>

#include "core/parallel.h"
#include "gather/gather.h"

namespace cudavision::cpu {
namespace detail {

inline constexpr int kGatherRun = 64;
template <class T>
using PerPixel = std::array<T, kGatherRun>;

// In stages, so that the coordinates and the blending vectorise around the scalar fetches.
template <class PlaneLayout, class Real, class PixelRow>
void read_inside(const Plane& in, const PerPixel<Real>& xs, const PerPixel<Real>& ys, int count,
                 PixelRow target) {
  constexpr int kChannels = PlaneLayout::kChannels;
  PerPixel<int> columns;
  PerPixel<int> rows;
  PerPixel<float> fractions_x;
  PerPixel<float> fractions_y;
  for (int i = 0; i < count; ++i) {
    columns[i] = footing(xs[i]).index;
    rows[i] = footing(ys[i]).index;
    fractions_x[i] = footing(xs[i]).fraction;
    fractions_y[i] = footing(ys[i]).fraction;
  }
  std::array<PerPixel<std::uint32_t>, 4> corners;
  for (int i = 0; i < count; ++i) {
    const auto top = PlaneLayout::row(in, rows[i]).from(columns[i] * kChannels);
    const auto bottom = PlaneLayout::row(in, rows[i] + 1).from(columns[i] * kChannels);
    corners[0][i] = top.template pixel<kChannels>(0);
    corners[1][i] = top.template pixel<kChannels>(1);
    corners[2][i] = bottom.template pixel<kChannels>(0);
    corners[3][i] = bottom.template pixel<kChannels>(1);
  }
  PerPixel<std::uint32_t> pixels;
  for (int i = 0; i < count; ++i) {
    pixels[i] = blend<typename PlaneLayout::Sample, kChannels>(
        {corners[0][i], corners[1][i], corners[2][i], corners[3][i]}, fractions_x[i],
        fractions_y[i]);
  }
  for (int i = 0; i < count; ++i) {
    target.template set_pixel<kChannels>(i, pixels[i]);
  }
}

template <class PlaneLayout, class Map>
void gather_run(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling, int x,
                int y, int count) {
  constexpr int kChannels = PlaneLayout::kChannels;
  const auto target = PlaneLayout::row(out, y).from(x * kChannels);
  if (!map.moves(x, count, y)) {
    const auto source = PlaneLayout::row(in, y).from(x * kChannels);
    for (int i = 0; i < count * kChannels; ++i) {
      target.set(i, source[i]);
    }
    return;
  }

  using Real = decltype(map.source(x, y).x);
  PerPixel<Real> xs;
  PerPixel<Real> ys;
  for (int i = 0; i < count; ++i) {
    const Point<Real> source = map.source(x + i, y);
    xs[i] = source.x;
    ys[i] = source.y;
  }
  for (int i = 0; i < count && sampling.snap != Snap::kNone; ++i) {
    const Point<Real> source = snapped<Real>({xs[i], ys[i]}, sampling.snap);
    xs[i] = source.x;
    ys[i] = source.y;
  }
  int is_inside = 1;
  for (int i = 0; i < count; ++i) {
    is_inside &= has_four_neighbours<Real>({xs[i], ys[i]}, in);
  }
  if (is_inside) {
    read_inside<PlaneLayout>(in, xs, ys, count, target);
    return;
  }
  for (int i = 0; i < count; ++i) {
    target.template set_pixel<kChannels>(
        i,
        read_anywhere<typename PlaneLayout::Sample, kChannels, Real>(in, {xs[i], ys[i]}, sampling));
  }
}

}  // namespace detail

template <class Map>
void gather(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling) {
  with_layout(in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(out.height, 4 * out.row_samples(), [=](int y) {
      for (int x = 0; x < out.width; x += detail::kGatherRun) {
        detail::gather_run<PlaneLayout>(in, out, map, sampling, x, y,
                                        std::min(detail::kGatherRun, out.width - x));
      }
    });
  });
}

}  // namespace cudavision::cpu
