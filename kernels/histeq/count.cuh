// The first pass of equalisation on a GPU: blocks count the levels of a tile, and the last of them
// to finish turns its counts into a curve.
#pragma once

#include <cub/block/block_scan.cuh>

#include <cuda/atomic>

#include "core/border.h"
#include "core/panel.cuh"
#include "histeq/plan.h"
#include "luma/luma.cuh"

namespace cudavision::cuda {

inline constexpr int kTallyWords = 8192;

using Counter = ::cuda::atomic_ref<std::uint32_t, ::cuda::thread_scope_device>;

// A block's counts. Each level has several, which the lanes of a warp share out. With 8 bits a lane
// has its own bank, so that no picture, not even a flat one, makes increments collide. With 16 bits
// there is no room, and they go straight to the tile's counts.
template <class Sample>
class Tally {
 public:
  __device__ Tally(const HisteqPlan& plan, int tile, uint4* shared)
      : plan_(plan),
        tile_(tile),
        columns_(sizeof(Sample) == 1 ? 32 : kTallyWords / plan.level_count()),
        quads_(shared) {}

  __device__ void clear() const {
#pragma unroll
    for (int first = 0; first < kTallyWords / 4; first += kPanelThreads) {
      quads_[first + threadIdx.x] = {};
    }
    __syncthreads();
  }

  // Gives `body` a function add(level, count). A branch in each call would keep them from
  // overlapping.
  template <class Body>
  __device__ void with_add(const Body& body) const {
    if (columns_ == 0) {
      body(
          [&](int level, std::uint32_t count) { atomicAdd(&plan_.count_of(tile_, level), count); });
    } else {
      body([&](int level, std::uint32_t count) {
        atomicAdd(&quads_->x + (threadIdx.x & (columns_ - 1)) + level * columns_, count);
      });
    }
  }

  __device__ void add_to_tile() const {
    __syncthreads();
    const int quads = columns_ / 4;
    for (int level = static_cast<int>(threadIdx.x); level * columns_ < kTallyWords && quads > 0;
         level += kPanelThreads) {
      std::uint32_t count = 0;
      for (int index = 0; index < quads; ++index) {
        const uint4 quad = quads_[level * quads + ((level + index) & (quads - 1))];
        count += quad.x + quad.y + quad.z + quad.w;
      }
      if (count > 0) {
        atomicAdd(&plan_.count_of(tile_, level), count);
      }
    }
  }

 private:
  const HisteqPlan& plan_;
  int tile_;
  int columns_;
  uint4* quads_;
};

// Whether the others of these blocks have all been here, so that this one sees what they wrote.
__device__ inline bool is_last_of(int blocks, std::uint32_t& finished) {
  __syncthreads();
  if (blocks == 1) {
    return true;
  }
  const bool is_last = threadIdx.x == 0 && static_cast<int>(Counter(finished).fetch_add(
                                               1, ::cuda::memory_order_acq_rel)) == blocks - 1;
  if (is_last) {
    finished = 0;  // for the next frame
  }
  return __syncthreads_or(is_last) != 0;
}

// Each thread takes consecutive levels. It clears the counts.
template <class Sample>
__device__ void make_curve(const HisteqPlan& plan, int tile) {
  using Scan = cub::BlockScan<std::uint32_t, kPanelThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ std::uint32_t darkest;

  constexpr int kAtOnce = sizeof(Sample) == 1 ? 1 : 4;
  const int share = sizeof(Sample) == 1 ? 1 : plan.level_count() / kPanelThreads;
  const int begin = static_cast<int>(threadIdx.x) * share;
  std::uint32_t* counts = plan.counts + tile * plan.level_count();
  std::uint32_t clipped[kAtOnce];
  const auto read_from = [&](int level) {
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      clipped[i] = min(__ldcg(counts + level + i), plan.clip);
    }
  };

  HistogramSums own{};
  for (int level = begin; level < begin + share; level += kAtOnce) {
    read_from(level);
    for (const std::uint32_t count : clipped) {
      own.total += count;
      own.darkest = own.darkest == 0 ? own.total : own.darkest;
    }
  }
  std::uint32_t up_to = 0;
  std::uint32_t total = 0;
  Scan(scan_storage).ExclusiveSum(own.total, up_to, total);
  if (up_to == 0 && own.total > 0) {
    darkest = own.darkest;
  }
  __syncthreads();
  for (int level = begin; level < begin + share; level += kAtOnce) {
    if (share > kAtOnce) {
      read_from(level);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      up_to += clipped[i];
      counts[level + i] = 0;
      plan.set_curve<Sample>(tile, level + i, up_to, {total, darkest});
    }
  }
}

// A tile's rows are covered with aligned runs. Its blocks take those in turns, a round at a time.
template <class View>
struct Counting {
  using Run = LumaRun<View>;
  static constexpr int kRuns = View::kPlanes == 1 ? 4 : 2;  // of a thread in a round
  static constexpr int kRunsPerRound = kRuns * kPanelThreads;

  CUDAVISION_PORTABLE static bool runs_overhang(const HisteqPlan& plan) {
    return plan.tiles > 1 && plan.tile_width % Run::kPixels != 0;
  }
  CUDAVISION_PORTABLE static int runs_per_row(const HisteqPlan& plan) {
    return divide_up(plan.tile_width, Run::kPixels) + (runs_overhang(plan) ? 1 : 0);
  }
  CUDAVISION_PORTABLE static int rounds_per_tile(const HisteqPlan& plan) {
    return divide_up(runs_per_row(plan) * plan.tile_height, kRunsPerRound);
  }

  // This block is one of the tile's `blocks`. Returns whether it was the last, and made the curve.
  __device__ static bool count(const View& in, const HisteqPlan& plan, const Box& box, int tile,
                               int block, int blocks, uint4* shared) {
    const Tally<typename View::Sample> tally(plan, tile, shared);
    const unsigned row_runs = runs_per_row(plan);
    const auto is_wide = [&](Point<int> start) {
      return start.y < min(box.bottom, in.height) && Run::fits(in, start.x);
    };
#pragma unroll 1
    for (int round = block; round < rounds_per_tile(plan); round += blocks) {
      Run runs[kRuns];
      Point<int> starts[kRuns];
#pragma unroll
      for (int index = 0; index < kRuns; ++index) {
        const unsigned run = round * kRunsPerRound + index * kPanelThreads + threadIdx.x;
        starts[index] = {
            (box.left / Run::kPixels + static_cast<int>(run % row_runs)) * Run::kPixels,
            box.top + static_cast<int>(run / row_runs)};
        if (is_wide(starts[index])) {
          runs[index] = Run::load(in, starts[index].x, starts[index].y, Wide<true>{});
        }
      }
      if (round == block) {
        tally.clear();  // while the loads are under way
      }
      tally.with_add([&](const auto& add) {
#pragma unroll
        for (int index = 0; index < kRuns; ++index) {
          if (is_wide(starts[index])) {
            count_run(in, runs[index], starts[index].x, box, runs_overhang(plan), add);
          } else if (starts[index].y < box.bottom) {
            count_singly(in, starts[index], box, add);
          }
        }
      });
    }
    tally.add_to_tile();

    if (!is_last_of(blocks, plan.finished_blocks[tile])) {
      return false;
    }
    make_curve<typename View::Sample>(plan, tile);
    return true;
  }

 private:
  template <class Add>
  __device__ static void count_run(const View& in, const Run& run, int x, const Box& box,
                                   bool may_overhang, const Add& add) {
    if (may_overhang) {
#pragma unroll
      for (int i = 0; i < Run::kPixels; ++i) {
        add(run.level(in, i),
            static_cast<unsigned>(x + i - box.left) < static_cast<unsigned>(box.width()));
      }
    } else {
#pragma unroll
      for (int i = 0; i < Run::kPixels; ++i) {
        add(run.level(in, i), 1);
      }
    }
  }

  template <class Add>
  __device__ static void count_singly(const View& in, Point<int> start, const Box& box,
                                      const Add& add) {
    const int row = inside(start.y, in.height, Border::kReflect101);
#pragma unroll 1
    for (int x = max(start.x, box.left); x < min(start.x + Run::kPixels, box.right); ++x) {
      const int column = inside(x, in.width, Border::kReflect101);
      add(View::rounded(load_luma(in, column, row, Wide<false>{})), 1);
    }
  }
};

}  // namespace cudavision::cuda
