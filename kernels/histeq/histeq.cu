// One launch does it all. Its first blocks count a frame and make its curves, the next copy its
// chroma, and the last wait for the curves and apply them. As in CUB's scans, such a wait ends
// because blocks start in their order. In a batch, a frame's second pass follows soon after its
// first, and so finds it in the cache.
#include "histeq/count.cuh"

namespace cudavision::cuda {
namespace {

template <class View>
using LumaPanel = Panel<LumaRun<View>, View::kPlanes == 1 ? 4 : 2>;
template <class View>
using ChromaPanel = Panel<VectorRun<typename View::Sample, 1>, 4>;

template <class View>
struct Equalization {
  View in;
  View out;
  HisteqPlan plan;
  TiledCurves<typename View::Sample> tiled;
  std::array<Plane, kMaxPlanes - 1> chroma_in{};  // flattened
  std::array<Plane, kMaxPlanes - 1> chroma_out{};

  // The grid goes in steps. Each counts one frame, and finishes the one that is `lag` before it.
  int frames = 0;
  int lag = 0;
  int blocks_per_tile = 0;
  int chroma_planes = 0;
  int chroma_panels = 0;  // of one plane
  int luma_panels = 0;

  [[nodiscard]] CUDAVISION_PORTABLE int tiles() const { return plan.tiles * plan.tiles; }
  [[nodiscard]] CUDAVISION_PORTABLE int blocks_per_step() const {
    return tiles() * blocks_per_tile + chroma_planes * chroma_panels + luma_panels;
  }
};

// A frame's progress counts its finished curves, and then the panels that have seen them all. The
// last of those wraps it to zero, ready for the next frame.
template <class View>
__device__ void report_curve(const Equalization<View>& job, int frame) {
  __syncthreads();
  if (threadIdx.x == 0) {
    Counter(job.plan.progress[frame]).fetch_add(1, ::cuda::memory_order_release);
  }
}

template <class View>
__device__ void wait_for_curves(const Equalization<View>& job, int frame) {
  if (threadIdx.x == 0) {
    const Counter progress(job.plan.progress[frame]);
    for (int looks = 0; static_cast<int>(progress.load(::cuda::memory_order_acquire)) < job.tiles();
         ++looks) {
      // With scratch that was not zero they would never come, and an error is better than a hang.
      constexpr int kLooksInManySeconds = 1 << 24;
      if (looks == kLooksInManySeconds) {
        __trap();
      }
      __nanosleep(100);
    }
    atomicInc(&job.plan.progress[frame], job.tiles() + job.luma_panels - 1);
  }
  __syncthreads();
}

// The part of the tiles' curves that a panel needs, in shared memory. An entry holds one level of
// four neighbouring curves, so a pixel takes one lookup.
template <class Sample>
class NearCurves {
 public:
  __device__ NearCurves(const TiledCurves<Sample>& curves, const Box& panel, uint4* shared)
      : curves_(curves),
        tiles_{curves.column_of(panel.left).index, curves.row_of(panel.top).index,
               curves.column_of(panel.right - 1).index + 1,
               curves.row_of(panel.bottom - 1).index + 1},
        entries_(reinterpret_cast<Entry*>(shared)) {}

  [[nodiscard]] __device__ bool fit() const {
    return tiles_.width() * tiles_.height() * curves_.stride() * Entry::kWords <= kTallyWords;
  }

  __device__ void fetch() const {
    const unsigned columns = tiles_.width();
    const unsigned levels = curves_.stride();
    const unsigned count = columns * tiles_.height() * levels;
#pragma unroll 4
    for (unsigned index = threadIdx.x; index < count; index += kPanelThreads) {
      const unsigned tile = index >> (__ffs(static_cast<int>(levels)) - 1);
      const Neighbours around = curves_.around(curves_.index_of(
          static_cast<int>(index & (levels - 1)), tiles_.left + static_cast<int>(tile % columns),
          tiles_.top + static_cast<int>(tile / columns)));
      Entry entry{};
      entry.set(0, around.top_left);
      entry.set(1, around.top_right);
      entry.set(2, around.bottom_left);
      entry.set(3, around.bottom_right);
      entries_[index] = entry;
    }
    __syncthreads();
  }

  __device__ int operator()(int level, int x, int y) const {
    const Footing column = curves_.column_of(x);
    const Footing row = curves_.row_of(y);
    const int row_start = (row.index - tiles_.top) * tiles_.width() - tiles_.left;
    const Entry entry =
        entries_[row_start * curves_.stride() + column.index * curves_.stride() + level];
    return static_cast<int>(
        nearest_level(bilinear(entry.as_float(0), entry.as_float(1), entry.as_float(2),
                               entry.as_float(3), column.fraction, row.fraction)));
  }

 private:
  using Entry = PixelRun<Sample, 1, 4>;

  const TiledCurves<Sample>& curves_;
  Box tiles_;  // those at the top left of some pixel
  Entry* entries_;
};

template <class View>
__device__ void apply_curves(const Equalization<View>& job, int frame, int index, uint4* shared) {
  using Sample = typename View::Sample;
  const HisteqPlan& plan = job.plan;
  const View in = job.in.of_frame(frame);
  const LumaPanel<View> panel(in, index);
  typename LumaPanel<View>::Runs runs{};
  panel.load(in, runs);
  // Column by column, since what depends on x is then needed only for a moment.
  const auto apply = [&](const auto& curve) {
#pragma unroll
    for (int i = 0; i < LumaRun<View>::kPixels; ++i) {
#pragma unroll
      for (int run = 0; run < panel.kRuns; ++run) {
        const int level = runs[run].level(in, i);
        const int wanted = curve(level, panel.x() + i, panel.y(run));
        runs[run].change(i, [&](int component) {
          return View::kComponents == 1 ? wanted : shifted(component, wanted - level);
        });
      }
    }
  };

  wait_for_curves(job, frame);
  if (plan.is_global) {
    const GlobalCurve<Sample> curve(plan, frame);
    if (sizeof(Sample) == 1 || plan.level_count() <= kTallyWords) {
      auto* near = reinterpret_cast<Sample*>(shared);
#pragma unroll 4
      for (int level = static_cast<int>(threadIdx.x); level < plan.level_count();
           level += kPanelThreads) {
        near[level] = curve(level, 0, 0);
      }
      __syncthreads();
      apply([=](int level, int /*x*/, int /*y*/) -> int { return near[level]; });
    } else {
      apply(curve);
    }
  } else {
    const TiledCurves<Sample> curves = job.tiled.of_frame(frame);
    if (const NearCurves<Sample> near(curves, panel.box(), shared); near.fit()) {
      near.fetch();
      apply(near);
    } else {
      apply(curves);
    }
  }
  panel.store(job.out.of_frame(frame), runs);
}

template <class View>
__global__ void __launch_bounds__(kPanelThreads, 4)
    equalize_kernel(const __grid_constant__ Equalization<View> job) {
  __shared__ uint4 shared[kTallyWords / 4];
  const int step = static_cast<int>(blockIdx.x / job.blocks_per_step());
  int block = static_cast<int>(blockIdx.x % job.blocks_per_step());
  if (block < job.tiles() * job.blocks_per_tile) {
    const int tile = block / job.blocks_per_tile;
    if (step < job.frames &&
        Counting<View>::count(job.in.of_frame(step), job.plan, job.plan.tile(tile),
                              step * job.tiles() + tile, block % job.blocks_per_tile,
                              job.blocks_per_tile, shared)) {
      report_curve(job, step);
    }
    return;
  }
  block -= job.tiles() * job.blocks_per_tile;
  const int frame = step - job.lag;
  if (frame < 0) {
    return;
  }
  if (View::kComponents == 1 && block < job.chroma_planes * job.chroma_panels) {
    const int plane = block / job.chroma_panels;
    const ChromaPanel<View> panel(job.chroma_in[plane], block % job.chroma_panels);
    typename ChromaPanel<View>::Runs runs;
    panel.load(job.chroma_in[plane].at(frame, 0), runs);
    panel.store(job.chroma_out[plane].at(frame, 0), runs);
    return;
  }
  block -= job.chroma_planes * job.chroma_panels;
  apply_curves(job, frame, block, shared);
}

// Each block clears a tally and adds it up, so it takes several rounds if there is enough work.
template <class View>
int blocks_for_tile(const HisteqPlan& plan, int all_tiles) {
  constexpr int kEnoughBlocks = 256;
  constexpr int kMostRounds = 4 / sizeof(typename View::Sample);
  const int rounds = Counting<View>::rounds_per_tile(plan);
  const int wanted = divide_up(kEnoughBlocks, all_tiles);
  return divide_up(rounds, clamped(divide_up(rounds, wanted), 1, kMostRounds));
}

void equalize_planes(const Image& in, const Image& out, int planes, const HisteqPlan& plan,
                     CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    Equalization<View> job{source, View(out), plan, TiledCurves<typename View::Sample>(plan)};
    for (int index = in.luma_plane_count(); index < planes; ++index) {
      job.chroma_in.at(job.chroma_planes) = in.plane(index).flattened();
      job.chroma_out.at(job.chroma_planes++) = out.plane(index).flattened();
    }
    job.chroma_panels = ChromaPanel<View>::count_in(job.chroma_in[0]);
    job.luma_panels = LumaPanel<View>::count_in(source);
    job.frames = source.frames();
    job.blocks_per_tile = blocks_for_tile<View>(plan, job.frames * job.tiles());
    // About twice as many as a large GPU runs at once, so that the curves are done when they are
    // needed.
    constexpr int kBlocksBetweenPasses = 1100;
    job.lag = smaller(job.frames - 1, divide_up(kBlocksBetweenPasses, job.blocks_per_step()));
    const dim3 grid((job.frames + job.lag) * job.blocks_per_step());
    Launch{"equalise the histogram", grid, kPanelThreads, {stream}}(equalize_kernel<View>, job);
  });
}

}  // namespace

void equalize(const Image& in, const Image& out, const HisteqParams& params, std::uint8_t* scratch,
              CudaStream stream) {
  equalize_planes(in, out, in.plane_count(), {in, params, scratch}, stream);
}

void equalize_luma(const Image& in, const Image& out, const HisteqParams& params,
                   std::uint8_t* scratch, CudaStream stream) {
  equalize_planes(in, out, in.luma_plane_count(), {in, params, scratch}, stream);
}

}  // namespace cudavision::cuda
