// Two launches. The first counts, and the last block to finish a tile turns its counts into a
// curve; the second applies the curves.
#include <cub/block/block_scan.cuh>

#include "core/border.h"
#include "histeq/plan.h"
#include "luma/luma.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kHisteqThreads = 1024;
constexpr int kRunsPerThread = 4;

// A block's counts. Each level has several, which the lanes of a warp share out. With 8 bits a lane
// has its own bank, so that no picture, not even a flat one, makes increments collide. With 16 bits
// there is no room, and they go straight to the tile's counts.
template <class Sample>
class Tally {
 public:
  static constexpr int kWords = 8192;

  __device__ Tally(const HisteqPlan& plan, int tile, std::uint32_t* shared_words)
      : plan_(plan),
        tile_(tile),
        columns_(sizeof(Sample) == 1 ? 32 : kWords / plan.level_count()),
        words_(shared_words) {
    for (int index = static_cast<int>(threadIdx.x); index < kWords; index += kHisteqThreads) {
      words_[index] = 0;
    }
    __syncthreads();
  }

  __device__ void add(int level, std::uint32_t count) const {
    if (columns_ == 0) {
      atomicAdd(&plan_.count_of(tile_, level), count);
    } else {
      atomicAdd(&words_[level * columns_ + (threadIdx.x & (columns_ - 1))], count);
    }
  }

  __device__ void add_to_tile() const {
    __syncthreads();
    const int level = static_cast<int>(threadIdx.x);
    if (level < plan_.level_count()) {
      std::uint32_t count = 0;
      for (int column = 0; column < columns_; ++column) {
        count += words_[level * columns_ + ((level + column) & (columns_ - 1))];
      }
      atomicAdd(&plan_.count_of(tile_, level), count);
    }
  }

 private:
  const HisteqPlan& plan_;
  int tile_;
  int columns_;
  std::uint32_t* words_;
};

// Each thread takes consecutive levels. It clears the counts.
template <class Sample>
__device__ void make_curve(const HisteqPlan& plan, int tile) {
  using Scan = cub::BlockScan<std::uint32_t, kHisteqThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ std::uint32_t darkest;

  const int share = sizeof(Sample) == 1 ? 1 : divide_up(plan.level_count(), kHisteqThreads);
  const int begin = static_cast<int>(threadIdx.x) * share;
  const int end = min(begin + share, plan.level_count());
  std::uint32_t* counts = plan.counts + tile * plan.level_count();
  const auto clipped = [&](int level) { return min(__ldcg(counts + level), plan.clip); };

  HistogramSums own{};
  for (int level = begin; level < end; ++level) {
    own.total += clipped(level);
    own.darkest = own.darkest == 0 ? own.total : own.darkest;
  }
  std::uint32_t up_to = 0;
  std::uint32_t total = 0;
  Scan(scan_storage).ExclusiveSum(own.total, up_to, total);
  if (up_to == 0 && own.total > 0) {
    darkest = own.darkest;
  }
  __syncthreads();
  for (int level = begin; level < end; ++level) {
    up_to += share == 1 ? own.total : clipped(level);
    counts[level] = 0;
    plan.set_curve<Sample>(tile, level, up_to, {total, darkest});
  }
}

// A tile's rows are covered with aligned runs, which may overhang it on both sides.
CUDAVISION_PORTABLE int runs_per_row(const HisteqPlan& plan, int pixels_per_run) {
  const bool may_overhang_left = plan.tiles > 1 && plan.tile_width % pixels_per_run != 0;
  return divide_up(plan.tile_width, pixels_per_run) + (may_overhang_left ? 1 : 0);
}

template <class View>
__global__ void __launch_bounds__(kHisteqThreads)
    count_kernel(View ins, const __grid_constant__ HisteqPlan plan) {
  using Run = LumaRun<View>;
  using Sample = typename View::Sample;
  __shared__ std::uint32_t shared_words[Tally<Sample>::kWords];
  __shared__ bool is_last_block;
  const Overlap overlap;
  const View in = ins.of_frame(blockIdx.z);
  const Box box = plan.tile(static_cast<int>(blockIdx.y));
  const int tile = static_cast<int>(blockIdx.z * gridDim.y + blockIdx.y);  // among all frames'
  const unsigned row_runs = runs_per_row(plan, Run::kPixels);

  Run runs[kRunsPerThread];
  Point<int> starts[kRunsPerThread];
  const auto is_wide = [&](Point<int> start) {
    return start.y < min(box.bottom, in.height) && Run::fits(in, start.x);
  };
#pragma unroll
  for (int index = 0; index < kRunsPerThread; ++index) {
    const unsigned run = (index * gridDim.x + blockIdx.x) * kHisteqThreads + threadIdx.x;
    starts[index] = {(box.left / Run::kPixels + static_cast<int>(run % row_runs)) * Run::kPixels,
                     box.top + static_cast<int>(run / row_runs)};
    if (is_wide(starts[index])) {
      runs[index] = Run::load(in, starts[index].x, starts[index].y, Wide<true>{});
    }
  }

  const Tally<Sample> tally(plan, tile, shared_words);
#pragma unroll
  for (int index = 0; index < kRunsPerThread; ++index) {
    const auto [x, y] = starts[index];
    if (is_wide(starts[index])) {
#pragma unroll
      for (int i = 0; i < Run::kPixels; ++i) {
        tally.add(runs[index].level(in, i),
                  static_cast<unsigned>(x + i - box.left) < static_cast<unsigned>(box.width()));
      }
    } else if (y < box.bottom) {
      const int row = inside(y, in.height, Border::kReflect101);
#pragma unroll 1
      for (int at = max(x, box.left); at < min(x + Run::kPixels, box.right); ++at) {
        const int column = inside(at, in.width, Border::kReflect101);
        tally.add(View::rounded(load_luma(in, column, row, Wide<false>{})), 1);
      }
    }
  }
  tally.add_to_tile();

  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    // Wraps to zero, ready for the next frame.
    is_last_block = atomicInc(&plan.finished_blocks[tile], gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last_block) {
    make_curve<Sample>(plan, tile);
  }
}

}  // namespace

void equalize_luma(const Image& in, const Image& out, const HisteqParams& params,
                   std::uint8_t* scratch, CudaStream stream) {
  const HisteqPlan plan(in, params, scratch);
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    const int runs = runs_per_row(plan, LumaRun<View>::kPixels) * plan.tile_height;
    const dim3 grid(divide_up(runs, kHisteqThreads * kRunsPerThread), plan.tiles * plan.tiles,
                    source.frames());
    Launch{"count the histogram", grid, kHisteqThreads, {stream}}(count_kernel<View>, source, plan);
    with_curve<typename View::Sample>(plan, [&](const auto& curve) {
      apply_curve(source, View(out), curve, "equalise the histogram", {stream, true});
    });
  });
}

}  // namespace cudavision::cuda
