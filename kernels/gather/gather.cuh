// The CUDA kernel of every geometric operation.
#pragma once

#include "core/launch.cuh"
#include "core/pixel_run.cuh"
#include "gather/arc.h"

namespace cudavision::cuda {
namespace detail {

// Squarish blocks read a compact patch of the source, which the cache then holds.
inline constexpr int kGatherBlockWidth = 16;
inline constexpr int kGatherBlockHeight = 8;
inline constexpr unsigned kMostGatherPitch = UINT32_MAX / kMaxDimension;
template <class Sample, int kChannels>
using GatherRun = PixelRun<Sample, kChannels, kChannels == 1 ? 8 : 4>;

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

// A few of the block's threads fit an arc to each of its rows, which are kCount pixels long.
template <int kCount, class Map>
__device__ const Arc& arc_of_own_row(const Plane& in, const Map& map, float tolerance) {
  __shared__ Arc::Samples samples[kGatherBlockHeight];
  __shared__ Arc arcs[kGatherBlockHeight];
  const int thread = static_cast<int>(threadIdx.y * kGatherBlockWidth + threadIdx.x);
  if (const int row = thread / Arc::kSamples; row < kGatherBlockHeight && threadIdx.z == 0) {
    const int sample = thread % Arc::kSamples;
    const int x = static_cast<int>(blockIdx.x) * kCount;
    const int y = static_cast<int>(blockIdx.y) * kGatherBlockHeight + row;
    const bool is_worth_it = tolerance > 0 && map.is_smooth(x, kCount, y);
    if (is_worth_it) {
      samples[row][sample] = map.source(x + Arc::pixel_of(sample, kCount), y);
    }
    __syncwarp();
    if (sample == 0) {
      arcs[row] = is_worth_it ? Arc(samples[row], x, kCount, in, tolerance) : Arc{};
    }
  }
  __syncthreads();
  return arcs[threadIdx.y];
}

// A frame's layers share a block, so that the cache serves a table to all but the first.
template <class Sample, int kChannels, class Map>
__global__ void __launch_bounds__(kGatherBlockWidth * kGatherBlockHeight * Stack::kMostLayers)
    gather_kernel(Plane ins, Plane outs, Map map, Sampling sampling) {
  using Run = GatherRun<Sample, kChannels>;
  const Overlap overlap;
  const Plane in = ins.at(blockIdx.z, threadIdx.z);
  const Plane out = outs.at(blockIdx.z, threadIdx.z);
  const int x = static_cast<int>(blockIdx.x * kGatherBlockWidth + threadIdx.x) * Run::kPixels;
  const int y = static_cast<int>(blockIdx.y * kGatherBlockHeight + threadIdx.y);
  const bool is_wide =
      Run::fits(in, x) && Run::fits(out, x) && static_cast<unsigned>(in.pitch) <= kMostGatherPitch;
  if constexpr (kTakesArcs<Map>) {
    const Arc& arc = arc_of_own_row<kGatherBlockWidth * Run::kPixels>(in, map, sampling.tolerance);
    if (is_wide && y < out.height && arc.is_close() &&
        gather_run<Sample, kChannels>(arc.window_on<Sample>(in), out, arc, Snap::kNone, x, y)) {
      return;
    }
  }
  if (x >= out.width || y >= out.height) {
    return;
  }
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
    const dim3 block(detail::kGatherBlockWidth, detail::kGatherBlockHeight, in.stack.layers);
    const dim3 grid(divide_up(out.width, detail::kGatherBlockWidth * kPixels),
                    divide_up(out.height, detail::kGatherBlockHeight), in.stack.frames);
    Launch{action, grid, block, queue}(detail::gather_kernel<Sample, kChannels, Map>, in, out, map,
                                       sampling);
  });
}

}  // namespace cudavision::cuda
