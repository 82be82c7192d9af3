// Two launches. The first counts, and its last block to finish turns the counts into a table; the
// second applies the table.
#include "core/launch.cuh"
#include "core/pointwise.cuh"
#include "histeq/histeq.h"

namespace cudavision::cuda {
namespace {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

template <int kChannels>
using Counting = Pointwise<kChannels, 1024>;
template <int kChannels>
using Applying = Pointwise<kChannels, kHistogramBins>;

// Run by one warp, with room for the cumulative histogram in `up_to`. It clears the counts.
__device__ void make_table(HisteqScratch& scratch, const Levels& levels, std::uint32_t* up_to) {
  constexpr int kRounds = kHistogramBins / kWarp;
  const int lane = static_cast<int>(threadIdx.x);
  std::uint32_t counts[kRounds];
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    counts[round] = atomicExch(&scratch.counts[round * kWarp + lane], 0);
  }
  std::uint32_t total = 0;
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    std::uint32_t sum = counts[round];
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const std::uint32_t earlier = __shfl_up_sync(kWholeWarp, sum, distance);
      sum += lane >= distance ? earlier : 0;
    }
    up_to[round * kWarp + lane] = total + sum;
    total += __shfl_sync(kWholeWarp, sum, kWarp - 1);
  }
  __syncwarp();

  std::uint32_t darkest = total;
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    counts[round] = up_to[cumulative_bin(round * kWarp + lane, levels)];
    darkest = counts[round] == 0 ? darkest : min(darkest, counts[round]);
  }
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    darkest = min(darkest, __shfl_xor_sync(kWholeWarp, darkest, distance));
  }
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const int level = round * kWarp + lane;
    scratch.table[level] = equalized(level, counts[round], darkest, total, levels);
  }
}

template <int kChannels>
__global__ void __launch_bounds__(Counting<kChannels>::kThreads)
    count_kernel(Plane in, LumaReader<kChannels> luma, Levels levels, HisteqScratch* scratch) {
  using Schedule = Counting<kChannels>;
  // A column for each lane, in a bank of its own: no picture, not even a flat one, makes the
  // increments of a warp collide.
  __shared__ std::uint32_t bins[kHistogramBins * kWarp];
  __shared__ bool is_last_block;
  const int thread = static_cast<int>(threadIdx.x);

  const typename Schedule::Share share(in);
  for (int index = thread; index < kHistogramBins * kWarp; index += Schedule::kThreads) {
    bins[index] = 0;
  }
  __syncthreads();
  share.for_each([&](const typename Schedule::Run& run, int x, int) {
#pragma unroll
    for (int i = 0; i < Schedule::kPixels; ++i) {
      atomicAdd(&bins[luma.rounded(run.pixel(i)) * kWarp + thread % kWarp],
                x + i < in.width ? 1 : 0);
    }
  });
  __syncthreads();

  if (thread < kHistogramBins) {
    std::uint32_t count = 0;
#pragma unroll
    for (int column = 0; column < kWarp; ++column) {
      count += bins[thread * kWarp + (thread + column) % kWarp];
    }
    atomicAdd(&scratch->counts[thread], count);
    __threadfence();
  }
  __syncthreads();
  if (thread == 0) {
    // Wraps to zero, ready for the next frame.
    is_last_block = atomicInc(&scratch->finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last_block && thread < kWarp) {
    make_table(*scratch, levels, bins);
  }
}

template <int kChannels>
__global__ void __launch_bounds__(Applying<kChannels>::kThreads)
    apply_kernel(Plane in, Plane out, LumaReader<kChannels> luma, const HisteqScratch* scratch) {
  using Schedule = Applying<kChannels>;
  __shared__ std::uint8_t table[kHistogramBins];

  const typename Schedule::Share share(in);
  table[threadIdx.x] = scratch->table[threadIdx.x];
  __syncthreads();
  share.transform(out, [&](const typename Schedule::Run& run) {
    typename Schedule::Run changed = run;
#pragma unroll
    for (int i = 0; i < Schedule::kPixels; ++i) {
      const int level = luma.rounded(run.pixel(i));
      if constexpr (kChannels == 1) {
        changed.set(i, table[level]);
      } else {
#pragma unroll
        for (int index = i * kChannels; index < i * kChannels + 3; ++index) {
          changed.set(index, shifted(static_cast<int>(run.sample(index)), table[level] - level));
        }
      }
    }
    return changed;
  });
}

}  // namespace

void equalize_luma(const Image& in, const Image& out, HisteqScratch* scratch, CudaStream stream) {
  const Plane& source = in.plane(0);
  with_channels<1, 3, 4>(source, [&](auto channels) {
    constexpr int kChannels = decltype(channels)::value;
    const LumaReader<kChannels> luma(in.format());
    Launch{"count the histogram", Counting<kChannels>::blocks(source),
           Counting<kChannels>::kThreads,
           stream}(count_kernel<kChannels>, source, luma, in.color().levels, scratch);
    Launch{"equalise the histogram", Applying<kChannels>::blocks(source),
           Applying<kChannels>::kThreads,
           stream}(apply_kernel<kChannels>, source, out.plane(0), luma, scratch);
  });
}

}  // namespace cudavision::cuda
