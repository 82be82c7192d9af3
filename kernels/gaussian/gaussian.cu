// The blur in float, for 16 bits, floating-point samples and the narrowest kernels in 10 bits.
//
// A block blurs a tile of 8 rows down its columns, from global memory into floats in shared memory,
// and then along its rows. In each pass a thread makes 8 consecutive outputs, so that a value it
// loads feeds 8 sums in registers.
#include <algorithm>

#include "core/launch.cuh"
#include "core/real_run.cuh"
#include "gaussian/kernels.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kOutputs = 8;
constexpr int kAnyRadius = 0;

// Halos are whole 4-byte words, and a tile with both its halos is whole groups of kOutputs.
constexpr int halo_for(int radius) { return round_up(radius, 4); }
constexpr int kMaxHalo = halo_for(GaussianTaps::kMaxRadius);

// The weights from -halo to +halo, between enough zeros that no loop needs a bounds check.
struct PaddedTaps {
  static constexpr int kPadding = kOutputs;
  alignas(16) float weights[2 * kMaxHalo + 2 * kPadding]{};

  PaddedTaps(const GaussianTaps& taps, int halo) {
    for (int distance = -taps.radius; distance <= taps.radius; ++distance) {
      weights[kPadding + halo + distance] = taps.weights.at(std::abs(distance));
    }
  }
};

struct Tiling {
  Plane in;
  Plane out;
  Border border;
  int radius;
  int halo;
  int tile_width;    // output pixels
  int shared_pitch;  // floats
  PaddedTaps horizontal;
  PaddedTaps vertical;
};

template <int kLanes>
struct alignas(16) Group {
  float values[kOutputs][kLanes];
};

// Convolves kLanes independent lines. load(first) gives the inputs first..first+7, counted from
// the start of the halo. With the radius known, taps outside it vanish, and so do their loads.
template <int kRadius, int kLanes, class Load>
__device__ Group<kLanes> convolve(const PaddedTaps& taps, int halo, const Load& load) {
  Group<kLanes> sums{};
  const auto accumulate = [&](int first) {
    const Group<kLanes> inputs = load(first);
#pragma unroll
    for (int input = 0; input < kOutputs; ++input) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        const int tap = first + input - output;
        if (kRadius == kAnyRadius || abs(tap - halo_for(kRadius)) <= kRadius) {
#pragma unroll
          for (int lane = 0; lane < kLanes; ++lane) {
            sums.values[output][lane] +=
                taps.weights[PaddedTaps::kPadding + tap] * inputs.values[input][lane];
          }
        }
      }
    }
  };
  if constexpr (kRadius == kAnyRadius) {
#pragma unroll 2
    for (int first = 0; first < kOutputs + 2 * halo; first += kOutputs) {
      accumulate(first);
    }
  } else {
#pragma unroll
    for (int first = 0; first < kOutputs + 2 * halo_for(kRadius); first += kOutputs) {
      accumulate(first);
    }
  }
  return sums;
}

// The block's part of the plane, and its floats in shared memory.
template <int kChannels>
struct Tile {
  int left;  // output pixels
  int right;
  int top;
  int halo;
  int pitch;
  float* floats;

  [[nodiscard]] __device__ float* at(int row, int sample) const {
    return floats + row * pitch + sample - (left - halo) * kChannels;
  }
};

// The columns are blurred as samples, four to a thread, whatever channel they belong to.
template <int kRadius, class Sample, int kChannels>
__device__ void blur_columns(const Tiling& tiling, const Tile<kChannels>& tile,
                             const int* source_rows) {
  using Word = RunOf<Sample, 1, 4>;
  const Plane samples = tiling.in.at(blockIdx.z).flattened();
  const int end = min((tile.right + tile.halo) * kChannels, samples.width);
  for (int x = max(tile.left - tile.halo, 0) * kChannels + 4 * static_cast<int>(threadIdx.x);
       x < end; x += 4 * kThreads) {
    with_access(Word::fits(samples, x), [&](auto access) {
      // The rare narrow path shares one loop for all radii, which keeps the code small.
      constexpr int kKnownRadius = decltype(access)::value ? kRadius : kAnyRadius;
      const auto sums = convolve<kKnownRadius, 4>(tiling.vertical, tile.halo, [&](int first) {
        Group<4> inputs;
#pragma unroll
        for (int row = 0; row < kOutputs; ++row) {
          const Word word = Word::load(samples, x, source_rows[first + row], access);
#pragma unroll
          for (int lane = 0; lane < 4; ++lane) {
            inputs.values[row][lane] = word.as_float(lane);
          }
        }
        return inputs;
      });
#pragma unroll
      for (int row = 0; row < kOutputs; ++row) {
        const float* sum = sums.values[row];
        *reinterpret_cast<float4*>(tile.at(row, x)) = {sum[0], sum[1], sum[2], sum[3]};
      }
    });
  }
}

// Fills the columns begin..end, which lie outside the plane, from those inside it.
template <int kChannels>
__device__ void extend_border(const Tiling& tiling, const Tile<kChannels>& tile, int begin,
                              int end) {
  const int row = static_cast<int>(threadIdx.x) % kOutputs;
  for (int x = begin + static_cast<int>(threadIdx.x) / kOutputs; x < end;
       x += kThreads / kOutputs) {
    // Columns beyond the radius have no weight, but must hold numbers; their mirror image may be
    // outside the tile.
    const int reach = clamped(x, -tiling.radius, tiling.in.width - 1 + tiling.radius);
    const int source = inside(reach, tiling.in.width, tiling.border);
#pragma unroll
    for (int channel = 0; channel < kChannels; ++channel) {
      *tile.at(row, x * kChannels + channel) = *tile.at(row, source * kChannels + channel);
    }
  }
}

// Neighbouring threads take different rows, which the pitch spreads over all banks.
template <int kRadius, class Sample, int kChannels>
__device__ void blur_rows(const Tiling& tiling, const Tile<kChannels>& tile) {
  using Run = RunOf<Sample, kChannels, kOutputs>;
  const Plane out = tiling.out.at(blockIdx.z);
  const int row = static_cast<int>(threadIdx.x) % kOutputs;
  if (tile.top + row >= tiling.out.height) {
    return;
  }
  for (int x = tile.left + static_cast<int>(threadIdx.x) - row; x < tile.right; x += kThreads) {
    const auto sums = convolve<kRadius, kChannels>(tiling.horizontal, tile.halo, [&](int first) {
      return *reinterpret_cast<const Group<kChannels>*>(
          tile.at(row, (x - tile.halo + first) * kChannels));
    });
    Run run{};
#pragma unroll
    for (int index = 0; index < Run::kSamples; ++index) {
      run.set_nearest(index, sums.values[index / kChannels][index % kChannels]);
    }
    with_access(Run::fits(out, x), [&](auto access) { run.store(out, x, tile.top + row, access); });
  }
}

template <int kRadius, class Sample, int kChannels>
__global__ void __launch_bounds__(kThreads) gaussian_kernel(const __grid_constant__ Tiling tiling) {
  extern __shared__ float4 shared_floats[];
  __shared__ alignas(16) int source_rows[kOutputs + 2 * kMaxHalo];

  const Overlap overlap;
  const int width = tiling.in.width;
  const int left = static_cast<int>(blockIdx.x) * tiling.tile_width;
  const Tile<kChannels> tile{.left = left,
                             .right = min(left + tiling.tile_width, round_up(width, kOutputs)),
                             .top = static_cast<int>(blockIdx.y) * kOutputs,
                             .halo = kRadius == kAnyRadius ? tiling.halo : halo_for(kRadius),
                             .pitch = tiling.shared_pitch,
                             .floats = reinterpret_cast<float*>(shared_floats)};

  for (int row = static_cast<int>(threadIdx.x); row < kOutputs + 2 * tile.halo; row += kThreads) {
    source_rows[row] = inside(tile.top - tile.halo + row, tiling.in.height, tiling.border);
  }
  __syncthreads();
  blur_columns<kRadius, Sample>(tiling, tile, source_rows);
  __syncthreads();
  if (tile.left < tile.halo || tile.right + tile.halo > width) {
    extend_border(tiling, tile, tile.left - tile.halo, 0);
    extend_border(tiling, tile, width, tile.right + tile.halo);
    __syncthreads();
  }
  blur_rows<kRadius, Sample>(tiling, tile);
}

// Tiles of equal width, each as many sweeps of the block's threads as keep its halo a small part
// of it, within the 48 KB of shared memory that every GPU gives a block.
int choose_tile_width(const Plane& plane, int halo) {
  constexpr int kSweepSamples = 4 * kThreads;
  constexpr int kMostSamples = 1472;
  const int halo_samples = 2 * halo * plane.channels;
  const int samples = std::min(round_up(6 * halo_samples, kSweepSamples), kMostSamples);
  const int sector_pixels = plane.channels == 4 ? 8 : plane.channels == 2 ? 16 : 32;
  const int widest = (samples - halo_samples) / plane.channels / sector_pixels * sector_pixels;
  return round_up(divide_up(plane.width, divide_up(plane.width, widest)), sector_pixels);
}

bool suits_tensor_cores(const PlaneToBlur& plane) {
  // In 10 bits, so few taps are little work in float.
  constexpr int kMostRadiusInFloats = 4;
  return plane.blur.samples == SampleKind::kLevels &&
         (plane.in.sample_bytes() == 1 ||
          (plane.in.max_level == 1023 && plane.blur.radius() > kMostRadiusInFloats));
}

void blur_in_floats(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  const int radius = std::max(blur.radius(), 1);
  const int halo = halo_for(radius);
  const int tile_width = choose_tile_width(in, halo);
  const int shared_pitch = round_up((tile_width + 2 * halo) * in.channels, 8) + 4;
  const Tiling tiling{in,
                      out,
                      blur.border,
                      radius,
                      halo,
                      tile_width,
                      shared_pitch,
                      {blur.horizontal, halo},
                      {blur.vertical, halo}};
  const Launch launch{
      "run the Gaussian blur",
      dim3(divide_up(in.width, tile_width), divide_up(in.height, kOutputs), in.stack.count()),
      kThreads, queue, sizeof(float) * kOutputs * shared_pitch};
  const auto launch_for = [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    constexpr int kChannels = decltype(layout)::kChannels;
    if constexpr (sizeof(Sample) > 1) {
      launch(radius <= 4   ? gaussian_kernel<4, Sample, kChannels>
             : radius <= 8 ? gaussian_kernel<8, Sample, kChannels>
                           : gaussian_kernel<kAnyRadius, Sample, kChannels>,
             tiling);
    }
  };
  blur.samples == SampleKind::kLevels ? with_layout(in, launch_for)
                                      : with_real_layout(in, blur.samples, launch_for);
}

}  // namespace

void blur_plane(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  const PlaneToBlur plane{in, out, blur};
  suits_tensor_cores(plane) ? blur_on_tensor_cores({&plane, 1}, queue)
                            : blur_in_floats(in, out, blur, queue);
}

void blur_planes(std::span<const PlaneToBlur> planes, CudaStream stream) {
  if (suits_tensor_cores(planes.front())) {
    blur_on_tensor_cores(planes, {stream});
    return;
  }
  for (int index = 0; const auto& [in, out, blur] : planes) {
    blur_in_floats(in, out, blur, {stream, index++ > 0});
  }
}

}  // namespace cudavision::cuda
