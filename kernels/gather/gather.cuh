// The CUDA kernel of every geometric operation.
#pragma once

#include "core/launch.cuh"
#include "core/pixel_run.cuh"
#include "gather/gather.h"

namespace cudavision::cuda {
namespace detail {

// Squarish blocks read a compact patch of the source, which the cache then holds.
inline constexpr int kGatherBlockWidth = 16;
inline constexpr int kGatherBlockHeight = 8;
inline constexpr unsigned kMostGatherPitch = UINT32_MAX / kMaxDimension;
template <class Sample, int kChannels>
using GatherRun = PixelRun<Sample, kChannels, kChannels == 1 ? 8 : 4>;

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

// Returns false, having written nothing, unless every source has four neighbours.
template <class Sample, int kChannels, class Map>
__device__ bool gather_run(const Plane& in, const Plane& out, const Map& map, Snap snap, int x,
                           int y) {
  using Run = GatherRun<Sample, kChannels>;
  decltype(map.source(x, y)) sources[Run::kPixels];
#pragma unroll
  for (int i = 0; i < Run::kPixels; ++i) {
    sources[i] = map.source(x + i, y);
  }
  if (snap != Snap::kNone) {
#pragma unroll
    for (auto& source : sources) {
      source = snapped(source, snap);
    }
  }
  int is_inside = 1;
#pragma unroll
  for (const auto& source : sources) {
    is_inside &= has_four_neighbours(source, in);
  }
  if (!is_inside) {
    return false;
  }

  Run run{};
#pragma unroll
  for (int i = 0; i < Run::kPixels; ++i) {
    const Footing column = footing(sources[i].x);
    const Footing row = footing(sources[i].y);
    // A 32-bit offset takes fewer instructions than a row's address.
    const unsigned offset = row.index * in.pitch + column.index * kChannels * sizeof(Sample);
    const auto fetch = [&](int right, int down) {
      Plane corner = in;
      corner.data += offset + down * in.pitch;
      return load_pixel<Sample, kChannels>(corner, right, 0, Wide<true>{});
    };
    const Neighbours around{fetch(0, 0), fetch(1, 0), fetch(0, 1), fetch(1, 1)};
    std::uint32_t levels[kChannels];
    if constexpr (sizeof(Sample) == 1) {
      blend_bytes(around, column.fraction, row.fraction, levels);
    } else {
      const std::uint32_t pixel = blend<Sample, kChannels>(around, column.fraction, row.fraction);
#pragma unroll
      for (int channel = 0; channel < kChannels; ++channel) {
        levels[channel] = pixel >> (16 * channel);
      }
    }
#pragma unroll
    for (int channel = 0; channel < kChannels; ++channel) {
      run.set(i * kChannels + channel, levels[channel]);
    }
  }
  run.store(out, x, y, Wide<true>{});
  return true;
}

template <class Sample, int kChannels, class Map>
__global__ void __launch_bounds__(kGatherBlockWidth* kGatherBlockHeight)
    gather_kernel(Plane in, Plane out, Map map, Sampling sampling) {
  using Run = GatherRun<Sample, kChannels>;
  const Overlap overlap;
  const int x = static_cast<int>(blockIdx.x * kGatherBlockWidth + threadIdx.x) * Run::kPixels;
  const int y = static_cast<int>(blockIdx.y * kGatherBlockHeight + threadIdx.y);
  if (x >= out.width || y >= out.height) {
    return;
  }
  const bool is_wide =
      Run::fits(in, x) && Run::fits(out, x) && static_cast<unsigned>(in.pitch) <= kMostGatherPitch;
  if (!map.moves(x, Run::kPixels, y)) {
    with_access(is_wide,
                [&](auto access) { Run::load(in, x, y, access).store(out, x, y, access); });
  } else if (!is_wide || !gather_run<Sample, kChannels>(in, out, map, sampling.snap, x, y)) {
#pragma unroll 1
    for (int column = x; column < min(x + Run::kPixels, out.width); ++column) {
      out.samples<Sample>(y).template set_pixel<kChannels>(
          column, read_anywhere<Sample, kChannels>(in, map.source(column, y), sampling));
    }
  }
}

}  // namespace detail

template <class Map>
void gather(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling,
            const char* action, Queue queue) {
  with_layout(in, [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    constexpr int kChannels = decltype(layout)::kChannels;
    constexpr int kPixels = detail::GatherRun<Sample, kChannels>::kPixels;
    const dim3 block(detail::kGatherBlockWidth, detail::kGatherBlockHeight);
    const dim3 grid(divide_up(out.width, detail::kGatherBlockWidth * kPixels),
                    divide_up(out.height, detail::kGatherBlockHeight));
    Launch{action, grid, block, queue}(detail::gather_kernel<Sample, kChannels, Map>, in, out, map,
                                       sampling);
  });
}

}  // namespace cudavision::cuda
