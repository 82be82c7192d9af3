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

inline constexpr int kGatherThreads = kGatherBlockWidth * kGatherBlockHeight;
// Where a map takes arcs, a block makes up to this many times its height, to share out their cost.
inline constexpr int kMostGatherPasses = 4;

// A plane's layers share their sources and weights.
template <class SampleType, int kChannelCount, int kLayerCount>
struct GatherShape {
  using Sample = SampleType;
  using Run = GatherRun<Sample, kChannelCount>;
  static constexpr int kChannels = kChannelCount;
  static constexpr int kLayers = kLayerCount;
  static constexpr int kBlockPixels = kGatherBlockWidth * Run::kPixels;

  __device__ static Plane layer(Plane plane, int index) {
    plane.data += index * plane.stack.layer_step;
    return plane;
  }
  __device__ static bool fits(const Plane& plane, int x) {
    return Run::fits(plane, x) && (kLayers == 1 || plane.stack.layer_step % Run::kAlignment == 0);
  }
};

template <class S>
__device__ void read_inside(const Plane& in, Footing column, Footing row, typename S::Run& run,
                            int pixel) {
  using Sample = typename S::Sample;
  constexpr int kChannels = S::kChannels;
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
    const std::uint32_t blended = blend<Sample, kChannels>(around, column.fraction, row.fraction);
#pragma unroll
    for (int channel = 0; channel < kChannels; ++channel) {
      levels[channel] = blended >> (16 * channel);
    }
  }
#pragma unroll
  for (int channel = 0; channel < kChannels; ++channel) {
    run.set(pixel * kChannels + channel, levels[channel]);
  }
}

// Returns false, having written nothing, unless every source has four neighbours.
template <class S, class Map>
__device__ bool gather_inside(const Plane& in, const Plane& out, const Map& map, Snap snap, int x,
                              int y) {
  using Run = typename S::Run;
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

  Run runs[S::kLayers]{};
#pragma unroll
  for (int i = 0; i < Run::kPixels; ++i) {
#pragma unroll
    for (int layer = 0; layer < S::kLayers; ++layer) {
      read_inside<S>(S::layer(in, layer), footing(sources[i].x), footing(sources[i].y), runs[layer],
                     i);
    }
  }
#pragma unroll
  for (int layer = 0; layer < S::kLayers; ++layer) {
    runs[layer].store(S::layer(out, layer), x, y, Wide<true>{});
  }
  return true;
}

template <class S, class Map>
__device__ void gather_run(const Plane& in, const Plane& out, const Map& map,
                           const Sampling& sampling, bool is_wide, int x, int y) {
  using Run = typename S::Run;
  if (!map.moves(x, Run::kPixels, y)) {
    with_access(is_wide, [&](auto access) {
      Run runs[S::kLayers];
#pragma unroll
      for (int layer = 0; layer < S::kLayers; ++layer) {
        runs[layer] = Run::load(S::layer(in, layer), x, y, access);
      }
#pragma unroll
      for (int layer = 0; layer < S::kLayers; ++layer) {
        runs[layer].store(S::layer(out, layer), x, y, access);
      }
    });
  } else if (!is_wide || !gather_inside<S>(in, out, map, sampling.snap, x, y)) {
#pragma unroll 1
    for (int column = x; column < min(x + Run::kPixels, out.width); ++column) {
      const auto source = map.source(column, y);
#pragma unroll
      for (int layer = 0; layer < S::kLayers; ++layer) {
        const auto row = S::layer(out, layer).template samples<typename S::Sample>(y);
        row.template set_pixel<S::kChannels>(
            column,
            read_anywhere<typename S::Sample, S::kChannels>(S::layer(in, layer), source, sampling));
      }
    }
  }
}

// For a block in which nothing moves: this thread's run of each pass, with all loads at once.
template <class S>
__device__ void copy_runs(const Plane& in, const Plane& out, int x, int y, int bottom) {
#pragma unroll 1
  for (int layer = 0; layer < S::kLayers; ++layer) {
    typename S::Run runs[kMostGatherPasses];
#pragma unroll
    for (int pass = 0; pass < kMostGatherPasses; ++pass) {
      const int row = min(y + pass * kGatherBlockHeight, bottom - 1);
      runs[pass] = S::Run::load(S::layer(in, layer), x, row, Wide<true>{});
    }
#pragma unroll
    for (int pass = 0; pass < kMostGatherPasses; ++pass) {
      if (const int row = y + pass * kGatherBlockHeight; row < bottom) {
        runs[pass].store(S::layer(out, layer), x, row, Wide<true>{});
      }
    }
  }
}

// The block fits an arc to each of its rows, which are kCount pixels long.
template <int kCount, class Map>
__device__ const Arc* fit_arcs(const Plane& in, const Map& map, float tolerance, int top,
                               int rows) {
  __shared__ Arc::Samples samples[kMostGatherPasses * kGatherBlockHeight];
  __shared__ Arc arcs[kMostGatherPasses * kGatherBlockHeight];
  const int thread = static_cast<int>(threadIdx.y * kGatherBlockWidth + threadIdx.x);
  const int x = static_cast<int>(blockIdx.x) * kCount;
  const auto is_worth_it = [&](int row) {
    return tolerance > 0 && map.is_smooth(x, kCount, top + row);
  };
  const int sample = thread % Arc::kSamples;
#pragma unroll 1
  for (int row = thread / Arc::kSamples; row < rows; row += kGatherThreads / Arc::kSamples) {
    if (is_worth_it(row)) {
      samples[row][sample] = map.source(x + Arc::pixel_of(sample, kCount), top + row);
    }
  }
  __syncthreads();
  if (thread < rows) {
    arcs[thread] = is_worth_it(thread) ? Arc(samples[thread], x, kCount, in, tolerance) : Arc{};
  }
  __syncthreads();
  return arcs;
}

template <class S, class Map>
__global__ void __launch_bounds__(kGatherThreads, !kTakesArcs<Map> ? 0
                                                  : S::kLayers > 1 ? 6
                                                                   : 8)
    gather_kernel(Plane in, Plane out, Map map, Sampling sampling, int rows) {
  const Overlap overlap;
  // Without the test, the compiler repeats the product for every load.
  if (blockIdx.z > 0) {
    in.data += blockIdx.z * in.stack.frame_step;
    out.data += blockIdx.z * out.stack.frame_step;
  }
  // NOLINTBEGIN(misc-const-correctness): the passes change them
  int x = static_cast<int>(blockIdx.x * kGatherBlockWidth + threadIdx.x) * S::Run::kPixels;
  const int top = static_cast<int>(blockIdx.y) * rows;
  int y = top + static_cast<int>(threadIdx.y);
  // NOLINTEND(misc-const-correctness)
  const bool is_wide =
      S::fits(in, x) && S::fits(out, x) && static_cast<unsigned>(in.pitch) <= kMostGatherPitch;
  if constexpr (kTakesArcs<Map>) {
    const int thread = static_cast<int>(threadIdx.y * kGatherBlockWidth + threadIdx.x);
    const int left = static_cast<int>(blockIdx.x) * S::kBlockPixels;
    if (!__syncthreads_or(!is_wide ||
                          (thread < rows && map.moves(left, S::kBlockPixels, top + thread)))) {
      copy_runs<S>(in, out, x, y, min(top + rows, out.height));
      return;
    }
    const Arc* arcs = fit_arcs<S::kBlockPixels>(in, map, sampling.tolerance, top, rows);
#pragma unroll 1
    for (; x < out.width && y < min(top + rows, out.height); y += kGatherBlockHeight) {
      const Arc& arc = arcs[y - top];
      // Or the compiler would keep all that it can work out from x in registers, for the rare path.
      asm volatile("" : "+r"(x));
      if (!is_wide || !arc.is_close() ||
          !gather_inside<S>(arc.window_on<typename S::Sample>(in), out, arc, Snap::kNone, x, y)) {
        gather_run<S>(in, out, map, sampling, is_wide, x, y);
      }
    }
  } else if (x < out.width && y < out.height) {
    gather_run<S>(in, out, map, sampling, is_wide, x, y);
  }
}

template <class S, class Map>
void launch_gather(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling,
                   const char* action, Queue queue) {
  constexpr int kBlocksThatFillAGpu = 2048;
  dim3 grid(divide_up(out.width, S::kBlockPixels), divide_up(out.height, kGatherBlockHeight),
            in.stack.frames);
  const int passes =
      kTakesArcs<Map>
          ? clamped(static_cast<int>(grid.x * grid.y) / kBlocksThatFillAGpu, 1, kMostGatherPasses)
          : 1;
  const int rows = passes * kGatherBlockHeight;
  grid.y = divide_up(out.height, rows);
  Launch{action, grid, dim3(kGatherBlockWidth, kGatherBlockHeight), queue}(
      gather_kernel<S, Map>, in, out, map, sampling, rows);
}

}  // namespace detail

// A stack has one layer, or three of one channel of bytes.
template <class Map>
void gather(const Plane& in, const Plane& out, const Map& map, const Sampling& sampling,
            const char* action, Queue queue) {
  if (in.stack.layers == 3) {
    using Shape = detail::GatherShape<std::uint8_t, 1, 3>;
    detail::launch_gather<Shape>(in, out, map, sampling, action, queue);
    return;
  }
  with_layout(in, [&](auto layout) {
    using Shape =
        detail::GatherShape<typename decltype(layout)::Sample, decltype(layout)::kChannels, 1>;
    detail::launch_gather<Shape>(in, out, map, sampling, action, queue);
  });
}

}  // namespace cudavision::cuda
