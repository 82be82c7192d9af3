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
template <int kChannels>
inline constexpr int kGatherPixels = kChannels == 1 ? 8 : 4;

template <Interpolation kInterpolation, int kChannels, class Map, class Access>
__device__ auto gather_run(const Plane& in, const Map& map, int x, int y, Access access) {
  PixelRun<kChannels, kGatherPixels<kChannels>> run{};
#pragma unroll
  for (int i = 0; i < kGatherPixels<kChannels>; ++i) {
    const auto source = map.source(x + i, y);
    const Footing column = footing(source.x, in.width);
    const Footing row = footing(source.y, in.height);
    const auto fetch = [&](int from_x, int from_y) {
      return load_pixel<kChannels>(in.row(from_y), from_x, access);
    };
    const std::uint32_t top_left = fetch(column.index, row.index);
    if constexpr (kInterpolation == Interpolation::kNearest) {
#pragma unroll
      for (int channel = 0; channel < kChannels; ++channel) {
        run.set(i * kChannels + channel, top_left >> (8 * channel));
      }
    } else {
      const std::uint32_t top_right = fetch(column.next(in.width), row.index);
      const std::uint32_t bottom_left = fetch(column.index, row.next(in.height));
      const std::uint32_t bottom_right = fetch(column.next(in.width), row.next(in.height));
#pragma unroll
      for (int channel = 0; channel < kChannels; ++channel) {
        run.set(i * kChannels + channel,
                blend(byte_as_float(top_left, channel), byte_as_float(top_right, channel),
                      byte_as_float(bottom_left, channel), byte_as_float(bottom_right, channel),
                      column.fraction, row.fraction));
      }
    }
  }
  return run;
}

template <Interpolation kInterpolation, int kChannels, class Map>
__global__ void __launch_bounds__(kGatherBlockWidth* kGatherBlockHeight)
    gather_kernel(Plane in, Plane out, Map map) {
  constexpr int kPixels = kGatherPixels<kChannels>;
  using Run = PixelRun<kChannels, kPixels>;
  const int x = static_cast<int>(blockIdx.x * kGatherBlockWidth + threadIdx.x) * kPixels;
  const int y = static_cast<int>(blockIdx.y * kGatherBlockHeight + threadIdx.y);
  if (x >= out.width || y >= out.height) {
    return;
  }
  with_access(Run::fits(in, x) && Run::fits(out, x), [&](auto access) {
    const Run run = map.moves(x, kPixels, y)
                        ? gather_run<kInterpolation, kChannels>(in, map, x, y, access)
                        : Run::load(in, x, y, access);
    run.store(out, x, y, access);
  });
}

}  // namespace detail

template <Interpolation kInterpolation, class Map>
void gather(const Plane& in, const Plane& out, const Map& map, const char* action,
            CudaStream stream) {
  with_channels<1, 2, 3, 4>(in, [&](auto channels) {
    constexpr int kChannels = decltype(channels)::value;
    const dim3 block(detail::kGatherBlockWidth, detail::kGatherBlockHeight);
    const dim3 grid(
        divide_up(out.width, detail::kGatherBlockWidth * detail::kGatherPixels<kChannels>),
        divide_up(out.height, detail::kGatherBlockHeight));
    Launch{action, grid, block, stream}(detail::gather_kernel<kInterpolation, kChannels, Map>, in,
                                        out, map);
  });
}

}  // namespace cudavision::cuda
