// The CPU loop of every geometric operation.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "core/parallel.h"
#include "gather/gather.h"

namespace cudavision::cpu {
namespace detail {

inline constexpr int kGatherRun = 64;

// In stages, so that the coordinates and the blending vectorise around the scalar fetches.
template <Interpolation kInterpolation, int kChannels, class Map>
void gather_run(const Plane& in, const Map& map, int x, int y, int count,
                std::uint8_t* __restrict target) {
  std::array<Footing, kGatherRun> columns;
  std::array<Footing, kGatherRun> rows;
  for (int i = 0; i < kGatherRun; ++i) {
    const auto source = map.source(x + i, y);
    columns[i] = footing(source.x, in.width);
    rows[i] = footing(source.y, in.height);
  }
  const auto fetch = [&](int column, int row, std::uint8_t* pixel) {
    std::memcpy(pixel, in.row(row) + column * kChannels, kChannels);
  };
  if constexpr (kInterpolation == Interpolation::kNearest) {
    for (int i = 0; i < count; ++i) {
      fetch(columns[i].index, rows[i].index, target + i * kChannels);
    }
  } else {
    constexpr int kSamples = kGatherRun * kChannels;
    std::array<std::array<std::uint8_t, kSamples>, 4> corners;
    std::array<float, kSamples> fractions_x;
    std::array<float, kSamples> fractions_y;
    for (int i = 0; i < count; ++i) {
      const int right = columns[i].next(in.width);
      const int below = rows[i].next(in.height);
      fetch(columns[i].index, rows[i].index, &corners[0][i * kChannels]);
      fetch(right, rows[i].index, &corners[1][i * kChannels]);
      fetch(columns[i].index, below, &corners[2][i * kChannels]);
      fetch(right, below, &corners[3][i * kChannels]);
      std::fill_n(&fractions_x[i * kChannels], kChannels, columns[i].fraction);
      std::fill_n(&fractions_y[i * kChannels], kChannels, rows[i].fraction);
    }
    for (int i = 0; i < count * kChannels; ++i) {
      target[i] = blend(corners[0][i], corners[1][i], corners[2][i], corners[3][i], fractions_x[i],
                        fractions_y[i]);
    }
  }
}

}  // namespace detail

template <Interpolation kInterpolation, class Map>
void gather(const Plane& in, const Plane& out, const Map& map) {
  with_channels<1, 2, 3, 4>(in, [&](auto channels) {
    constexpr int kChannels = decltype(channels)::value;
    for_each_row(out.height, out.row_bytes(), [=](int y) {
      std::memcpy(out.row(y), in.row(y), out.row_bytes());
      for (int x = 0; x < out.width; x += detail::kGatherRun) {
        const int count = std::min(detail::kGatherRun, out.width - x);
        if (map.moves(x, count, y)) {
          detail::gather_run<kInterpolation, kChannels>(in, map, x, y, count,
                                                        out.row(y) + x * kChannels);
        }
      }
    });
  });
}

}  // namespace cudavision::cpu
