// The CPU loop of every geometric operation.
#pragma once

#include <algorithm>
#include <array>

#include "core/parallel.h"
#include "gather/arc.h"

namespace cudavision::cpu {
namespace detail {

inline constexpr int kGatherRun = 64;
inline constexpr int kArcPixels = 2 * kGatherRun;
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
  // Sources cross rows, which the processor does not foresee. These serve a later row's run.
  for (int i = 0; i < count; i += kGatherRun / 4) {
    const int later = std::min(rows[i] + 3, in.height - 1);
    __builtin_prefetch(PlaneLayout::row(in, later).address(columns[i] * kChannels), 0, 2);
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

// Returns false, having written nothing, unless every source has four neighbours.
template <class PlaneLayout, class Map, class PixelRow>
bool read_run(const Plane& in, const Map& map, Snap snap, int x, int y, int count,
              PixelRow target) {
  using Real = decltype(map.source(x, y).x);
  PerPixel<Real> xs;
  PerPixel<Real> ys;
  for (int i = 0; i < count; ++i) {
    const Point<Real> source = map.source(x + i, y);
    xs[i] = source.x;
    ys[i] = source.y;
  }
  for (int i = 0; i < count && snap != Snap::kNone; ++i) {
    const Point<Real> source = snapped<Real>({xs[i], ys[i]}, snap);
    xs[i] = source.x;
    ys[i] = source.y;
  }
  int is_inside = 1;
  for (int i = 0; i < count; ++i) {
    is_inside &= has_four_neighbours<Real>({xs[i], ys[i]}, in);
  }
  if (is_inside) {
    read_inside<PlaneLayout>(in, xs, ys, count, target);
  }
  return is_inside;
}

template <class Map>
Arc arc_from(const Plane& in, const Map& map, float tolerance, int x, int y) {
  if (tolerance <= 0 || !map.is_smooth(x, kArcPixels, y)) {
    return {};
  }
  Arc::Samples samples;
#pragma GCC unroll 1  // or it would not be vectorised
  for (int sample = 0; sample < Arc::kSamples; ++sample) {
    samples[sample] = map.source(x + Arc::pixel_of(sample, kArcPixels), y);
  }
  return {samples, x, kArcPixels, in, tolerance};
}

template <class PlaneLayout, class Map>
void gather_run(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling, int x,
                int y, int count) {
  using Sample = typename PlaneLayout::Sample;
  constexpr int kChannels = PlaneLayout::kChannels;
  const auto target = PlaneLayout::row(out, y).from(x * kChannels);
  if (!map.moves(x, count, y)) {
    const auto source = PlaneLayout::row(in, y).from(x * kChannels);
    for (int i = 0; i < count * kChannels; ++i) {
      target.set(i, source[i]);
    }
    return;
  }
  if constexpr (requires { &Map::prefetch_after; }) {
    map.prefetch_after(x, count, y);
  }
  if (!read_run<PlaneLayout>(in, map, sampling.snap, x, y, count, target)) {
    for (int i = 0; i < count; ++i) {
      target.template set_pixel<kChannels>(
          i, read_anywhere<Sample, kChannels>(in, map.source(x + i, y), sampling));
    }
  }
}

template <class PlaneLayout, class Map>
void gather_row(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling,
                int y) {
  [[maybe_unused]] Arc arc{};  // NOLINT(misc-const-correctness): it is, for a map without arcs
  for (int x = 0; x < out.width; x += kGatherRun) {
    const int count = std::min(kGatherRun, out.width - x);
    if constexpr (kTakesArcs<Map>) {
      if (x % kArcPixels == 0) {
        arc = arc_from(in, map, sampling.tolerance, x, y);
      }
      if (arc.is_close() &&
          read_run<PlaneLayout>(arc.window_on<typename PlaneLayout::Sample>(in), arc, Snap::kNone,
                                x, y, count,
                                PlaneLayout::row(out, y).from(x * PlaneLayout::kChannels))) {
        continue;
      }
    }
    gather_run<PlaneLayout>(in, out, map, sampling, x, y, count);
  }
}

}  // namespace detail

template <class Map>
void gather(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling) {
  with_layout(in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(out.height, 4 * out.row_samples(),
                 [=](int y) { detail::gather_row<PlaneLayout>(in, out, map, sampling, y); });
  });
}

// Only the rows under the frame's rows top..bottom, and on this thread.
template <class Map>
void gather_rows(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling,
                 int top, int bottom) {
  const int end = std::min(bottom >> out.shift_y, out.height);
  with_layout(in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    on_this_thread(top >> out.shift_y, end,
                   [=](int y) { detail::gather_row<PlaneLayout>(in, out, map, sampling, y); });
  });
}

}  // namespace cudavision::cpu
