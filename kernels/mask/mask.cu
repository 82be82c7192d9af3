// Two launches for all planes. The first finds the means of the cells. The second writes each
// sample once, so what is hidden never reaches the output. It starts beside the first, and only the
// panels that a patch touches wait for the means.
#include <cub/block/block_reduce.cuh>

#include <algorithm>

#include "core/panel.cuh"
#include "core/pointwise.cuh"
#include "luma/luma.cuh"
#include "mask/passes.h"

namespace cudavision::cuda {
namespace {

// The patches travel with a launch, which takes longer if it is large.
constexpr int kFewPatches = 64;

template <int kCapacity>
struct MaskJob {
  MaskPlan plan;
  std::array<int, kMaxPlanes> panels;
  int count;
  std::array<Patch, kCapacity> patches;
};

// A thread paints its runs in turn, and the more pixels a run has, the longer that takes.
template <class Sample, int kChannels>
using MaskPanel = Panel<VectorRun<Sample, kChannels>, kChannels >= 3 ? 4 : sizeof(Sample)>;

// Calls `body` with the plane's count of channels as a constant.
template <class Sample, class Body>
__device__ void with_channels(const Plane& plane, const Body& body) {
  if (plane.channels == 1) {
    body(std::integral_constant<int, 1>{});
  } else if (plane.channels == 2) {
    body(std::integral_constant<int, 2>{});
  } else if constexpr (sizeof(Sample) == 1) {
    plane.channels == 3 ? body(std::integral_constant<int, 3>{})
                        : body(std::integral_constant<int, 4>{});
  }
}

// A bit for each pixel of the run at x that lies from `begin` up to `end`.
template <class Run>
__device__ unsigned pixels_within(int x, int begin, int end) {
  return ~(~0U << clamped(end - x, 0, Run::kPixels)) & ~0U << clamped(begin - x, 0, Run::kPixels);
}

constexpr int kMeasureThreads = 128;
// On a multiprocessor. This holds their registers down, which leaves room for the second launch.
#if __CUDA_ARCH__ >= 800
constexpr int kMeasureBlocks = 12;
constexpr int kPaintBlocks = 5;
#else
constexpr int kMeasureBlocks = 8;
constexpr int kPaintBlocks = 4;
#endif
constexpr int kMeasuredRuns = 4;  // by a thread at a time

// Into how many bands a cell is best cut.
CUDAVISION_PORTABLE int parts_for(const Box& cell, const Plane& plane) {
  constexpr int kBytesPerPart = 16 * kMeasuredRuns * kMeasureThreads;
  const int row_bytes = cell.width() * plane.channels * plane.sample_bytes();
  return smaller(cell.height(), divide_up(row_bytes * cell.height(), kBytesPerPart));
}

// Adds up this thread's share of a box, whose rows are covered with aligned runs.
template <class Sample, int kChannels>
__device__ void add_runs(const Plane& in, const Box& box, unsigned long long* sums) {
  using Run = VectorRun<Sample, kChannels>;
  const int first_run = box.left / Run::kPixels;
  const unsigned row_runs = divide_up(box.right, Run::kPixels) - first_run;
  const unsigned count = row_runs * box.height();
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < count; first += kMeasuredRuns * kMeasureThreads) {
    Run runs[kMeasuredRuns];
    unsigned pixels[kMeasuredRuns];
#pragma unroll
    for (int index = 0; index < kMeasuredRuns; ++index) {
      const unsigned wanted = first + index * kMeasureThreads;
      const unsigned run = min(wanted, count - 1);
      const int x = (first_run + static_cast<int>(run % row_runs)) * Run::kPixels;
      runs[index] = Run::load(in, x, box.top + static_cast<int>(run / row_runs), Wide<true>{});
      pixels[index] = wanted < count ? pixels_within<Run>(x, box.left, box.right) : 0;
    }
    std::uint32_t own[kChannels]{};
#pragma unroll
    for (int index = 0; index < kMeasuredRuns; ++index) {
#pragma unroll
      for (int sample = 0; sample < Run::kSamples; ++sample) {
        if ((pixels[index] >> (sample / kChannels) & 1U) != 0) {
          own[sample % kChannels] += runs[index].sample(sample);
        }
      }
    }
#pragma unroll
    for (int channel = 0; channel < smaller(kChannels, 3); ++channel) {
      sums[channel] += own[channel];
    }
  }
}

// The same, where runs do not fit.
template <class Sample, int kChannels>
__device__ void add_pixels(const Plane& in, const Box& box, unsigned long long* sums) {
  const unsigned width = box.width();
#pragma unroll 4
  for (unsigned pixel = threadIdx.x; pixel < width * box.height(); pixel += kMeasureThreads) {
    const auto samples = in.samples<Sample>(box.top + static_cast<int>(pixel / width))
                             .from((box.left + static_cast<int>(pixel % width)) * kChannels);
#pragma unroll
    for (int channel = 0; channel < smaller(kChannels, 3); ++channel) {
      sums[channel] += samples[channel];
    }
  }
}

// A large cell is cut into bands for up to `most_parts` blocks.
template <class Sample, int kChannels>
__device__ void measure_part(const MaskedPlane& plane, const Box& box, Cell& cell, int part,
                             int most_parts) {
  using Run = VectorRun<Sample, kChannels>;
  using Reduce = cub::BlockReduce<unsigned long long, kMeasureThreads>;
  constexpr int kColors = smaller(kChannels, 3);
  __shared__ typename Reduce::TempStorage storage[kColors];
  const int parts = min(most_parts, parts_for(box, plane.in));
  if (part >= parts) {
    return;
  }
  const Box band{box.left, box.top + box.height() * part / parts, box.right,
                 box.top + box.height() * (part + 1) / parts};
  unsigned long long sums[kColors]{};
  Run::fits(plane.in, (box.right - 1) / Run::kPixels * Run::kPixels)
      ? add_runs<Sample, kChannels>(plane.in, band, sums)
      : add_pixels<Sample, kChannels>(plane.in, band, sums);

#pragma unroll
  for (int channel = 0; channel < kColors; ++channel) {
    sums[channel] = Reduce(storage[channel]).Sum(sums[channel]);
  }
  if (threadIdx.x != 0) {
    return;
  }
  // The bits above a sum count the parts that are in it, so the last part knows that it is.
  constexpr unsigned long long kOnePart = 1ULL << 48U;
#pragma unroll
  for (int channel = 0; channel < kColors; ++channel) {
    const int component = plane.first_component + channel;
    const unsigned long long before =
        parts == 1 ? 0 : atomicAdd(&cell.sums[component], kOnePart + sums[channel]);
    if (static_cast<int>(before / kOnePart) == parts - 1) {
      cell.sums[component] = 0;
      cell.means[component] = mean_over(box, before % kOnePart + sums[channel]);
    }
  }
}

// The grid has the parts of each cell along x, the patches along y, and the planes along z.
template <class Sample, int kCapacity>
__global__ void __launch_bounds__(kMeasureThreads, kMeasureBlocks)
    measure_kernel(const __grid_constant__ MaskJob<kCapacity> job, int parts) {
  const Overlap overlap;
  const MaskedPlane& plane = job.plan.planes[blockIdx.z];
  const int index = static_cast<int>(blockIdx.y);
  const int cell = static_cast<int>(blockIdx.x) / parts;
  const Patch patch = job.plan.on_plane(job.patches[index], plane);
  if (cell < patch.columns * patch.rows) {
    with_channels<Sample>(plane.in, [&](auto channels) {
      measure_part<Sample, channels()>(plane, patch.cell(cell), job.plan.cells_of(index)[cell],
                                       static_cast<int>(blockIdx.x) % parts, parts);
    });
  }
}

// Paints a run from the top layer down, so that each pixel is painted once, from its own level.
template <class Sample, int kChannels>
class PaintedRun {
 public:
  using Run = VectorRun<Sample, kChannels>;
  static_assert(Stencil::kSquare % Run::kPixels == 0);

  __device__ PaintedRun(const MaskedPlane& plane, Run& run, int x, int y)
      : plane_(plane), run_(run), x_(x), y_(y) {}

  __device__ void paint(const Patch& patch, const Cell* cells) {
    if (y_ < patch.top || y_ >= patch.bottom) {
      return;
    }
    unsigned pixels = unpainted_ & pixels_within<Run>(x_, patch.left, patch.right);
    unpainted_ &= ~pixels;
    if (pixels == 0 || patch.paint == Paint::kOriginal) {
      return;
    }
    const int row = patch.row_at(y_);
    for (int column = patch.column_at(max(x_, static_cast<int>(patch.left))); pixels != 0;
         ++column) {
      const Stroke stroke = patch.stroke(plane_, cells, column, row, y_);
      const unsigned in_column = pixels & pixels_within<Run>(x_, 0, patch.start_of(column + 1));
      pixels &= ~in_column;
      if (patch.is_solid && patch.paint != Paint::kSpline) {
        set(in_column,
            [&](int index) { return nearest_level(stroke.constant[index % kChannels]); });
      } else {
        const Weights weights = patch.is_solid ? even_weights(255) : stencil_weights();
        set(in_column, [&](int index) {
          const float t = patch.place_in_column(x_, column, index / kChannels);
          return covered(run_.as_float(index), stroke.at(index % kChannels, t),
                         weights.as_float(index / kChannels));
        });
      }
    }
  }

  __device__ void fill_by_stencil() {
    const int summary = plane_.stencil.summary_at(x_, y_);
    if (summary == 255) {
      set(unpainted_, [&](int index) { return nearest_level(plane_.color[index % kChannels]); });
    } else if (summary == Stencil::kMixed) {
      const Weights weights = stencil_weights();
      set(unpainted_, [&](int index) {
        return covered(run_.as_float(index), plane_.color[index % kChannels],
                       weights.as_float(index / kChannels));
      });
    }
  }

 private:
  using Weights = PixelRun<std::uint8_t, 1, Run::kPixels>;

  __device__ static Weights even_weights(int weight) {
    Weights weights;
#pragma unroll
    for (std::uint32_t& word : weights.words) {
      word = weight * 0x01010101U;
    }
    return weights;
  }

  // The stencil's rows are padded to whole runs.
  [[nodiscard]] __device__ Weights stencil_weights() const {
    const Stencil& stencil = plane_.stencil;
    return stencil.weights.data == nullptr ? even_weights(stencil.uniform)
                                           : Weights::load(stencil.weights, x_, y_, Wide<true>{});
  }

  // Sets the colours of the pixels that have a bit in `pixels`.
  template <class NewLevel>
  __device__ void set(unsigned pixels, const NewLevel& new_level) {
#pragma unroll
    for (int index = 0; index < Run::kSamples; ++index) {
      if (index % kChannels < 3) {
        const std::uint32_t level = new_level(index);
        if ((pixels >> (index / kChannels) & 1U) != 0) {
          run_.set(index, level);
        }
      }
    }
  }

  const MaskedPlane& plane_;
  Run& run_;
  int x_;
  int y_;
  unsigned unpainted_ = ~0U;  // a bit for each pixel
};

// Sets a bit for each patch that touches the box, and tells whether any does.
template <int kCapacity>
__device__ bool find_patches(const MaskJob<kCapacity>& job, const MaskedPlane& plane,
                             const Box& box, std::uint32_t* bits) {
  bool any = false;
  for (int index = static_cast<int>(threadIdx.x); index < round_up(job.count, 32);
       index += kPanelThreads) {
    const bool touches =
        index < job.count &&
        !intersection(job.plan.on_plane(job.patches[index], plane).box(), box).is_empty();
    const std::uint32_t word = __ballot_sync(~0U, touches);
    if (index % 32 == 0) {
      bits[index / 32] = word;
    }
    any = any || touches;
  }
  return job.count > 0 && __syncthreads_or(any) != 0;
}

template <class Sample, int kChannels, int kCapacity>
__device__ void mask_panel(const MaskJob<kCapacity>& job, const MaskedPlane& plane, int index,
                           std::uint32_t* bits) {
  using Run = VectorRun<Sample, kChannels>;
  const MaskPanel<Sample, kChannels> panel(plane.in, index);
  const bool has_patches = find_patches(job, plane, panel.box(), bits);
  const int x = panel.x();
  if (x >= plane.in.width) {
    return;
  }
  const bool is_wide = Run::fits(plane.in, x) && Run::fits(plane.out, x);

  // Most of a frame goes this way, with all loads under way at once.
  if (is_wide && !has_patches) {
    Run runs[panel.kRuns];
    panel.load(plane.in, runs, Wide<true>{});
#pragma unroll
    for (int run = 0; run < panel.kRuns; ++run) {
      if (job.plan.fills && panel.y(run) < plane.in.height) {
        PaintedRun<Sample, kChannels>(plane, runs[run], x, panel.y(run)).fill_by_stencil();
      }
    }
    panel.store(plane.out, runs, Wide<true>{});
    return;
  }

#pragma unroll 1
  for (int place = 0; place < panel.kRuns && panel.y(place) < plane.in.height; ++place) {
    const int y = panel.y(place);
    Run run;
    with_access(is_wide, [&](auto access) { run = Run::load(plane.in, x, y, access); });
    if (has_patches) {
      Overlap::wait_for_previous();
    }
    PaintedRun<Sample, kChannels> painted(plane, run, x, y);
    for (int word = divide_up(job.count, 32) - 1; word >= 0; --word) {
      for (std::uint32_t rest = bits[word]; rest != 0;) {
        const int bit = 31 - __clz(static_cast<int>(rest));
        rest ^= 1U << bit;
        const int patch = 32 * word + bit;
        painted.paint(job.plan.on_plane(job.patches[patch], plane), job.plan.cells_of(patch));
      }
    }
    if (job.plan.fills) {
      painted.fill_by_stencil();
    }
    with_access(is_wide, [&](auto access) { run.store(plane.out, x, y, access); });
  }
}

// The grid has the panels of one plane after another.
template <class Sample, int kCapacity, bool kIsPacked>
__global__ void __launch_bounds__(kPanelThreads,
                                  sizeof(Sample) == 1 && !kIsPacked ? kPaintBlocks : 4)
    mask_kernel(const __grid_constant__ MaskJob<kCapacity> job) {
  __shared__ std::uint32_t bits[divide_up(kCapacity, 32)];
  const Overlap overlap;
  int index = 0;
  int panel = static_cast<int>(blockIdx.x);
  while (panel >= job.panels[index]) {
    panel -= job.panels[index++];
  }
  const MaskedPlane& plane = job.plan.planes[index];
  with_channels<Sample>(plane.in, [&](auto channels) {
    if constexpr ((decltype(channels)::value >= 3) == kIsPacked) {
      mask_panel<Sample, decltype(channels)::value>(job, plane, panel, bits);
    }
  });
}

template <class Sample, int kChannels>
using Filling = Pointwise<VectorRun<Sample, kChannels>>;

// Without patches, a plane is quicker with this.
template <class Sample, int kChannels>
__global__ void __launch_bounds__(Filling<Sample, kChannels>::kThreads)
    fill_kernel(const __grid_constant__ MaskedPlane plane) {
  const Overlap overlap;
  const typename Filling<Sample, kChannels>::Share share(plane.in);
  share.transform(plane.out, [&](VectorRun<Sample, kChannels> run, int x, int y) {
    PaintedRun<Sample, kChannels>(plane, run, x, y).fill_by_stencil();
    return run;
  });
}

void fill_planes(const MaskPlan& plan, CudaStream stream) {
  for (int index = 0; index < plan.plane_count; ++index) {
    const MaskedPlane& plane = plan.planes.at(index);
    with_layout(plane.in, [&](auto layout) {
      using Sample = typename decltype(layout)::Sample;
      constexpr int kChannels = decltype(layout)::kChannels;
      Filling<Sample, kChannels>::launch("fill the mask", plane.in, {stream, index > 0})(
          fill_kernel<Sample, kChannels>, plane);
    });
  }
}

template <class Sample, int kCapacity>
void launch_mask(const MaskPlan& plan, std::span<const Patch> patches, CudaStream stream) {
  MaskJob<kCapacity> job{.plan = plan, .count = static_cast<int>(patches.size())};
  std::ranges::copy(patches, job.patches.begin());
  int panels = 0;
  for (int index = 0; index < plan.plane_count; ++index) {
    const Plane& plane = plan.planes.at(index).in;
    with_layout(plane, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
      panels += job.panels.at(index) =
          MaskPanel<typename PlaneLayout::Sample, PlaneLayout::kChannels>::count_in(plane);
    });
  }

  if (plan.measured > 0) {
    int cells = 0;
    int parts = 0;
    for (const Patch& patch : patches.first(plan.measured)) {
      cells = std::max(cells, patch.columns * patch.rows);
      parts = std::max(parts, parts_for(patch.cell(0), plan.planes[0].in));
    }
    constexpr int kEnoughParts = 4096;
    parts = std::min(parts, divide_up(kEnoughParts, cells * plan.measured));
    Launch{"measure the mask's cells",
           dim3(cells * parts, plan.measured, plan.plane_count),
           kMeasureThreads,
           {stream}}(measure_kernel<Sample, kCapacity>, job, parts);
  }
  Launch{"paint the mask", panels, kPanelThreads, {stream, plan.measured > 0}}(
      plan.planes[0].in.channels >= 3 ? mask_kernel<Sample, kCapacity, sizeof(Sample) == 1>
                                      : mask_kernel<Sample, kCapacity, false>,
      job);
}

constexpr int kRegionThreads = 256;

template <class View>
__global__ void __launch_bounds__(kRegionThreads)
    region_kernel(View ins, View outs, RegionFill fill) {
  using Run = LumaRun<View>;
  using Levels = PixelRun<std::uint8_t, 1, Run::kPixels>;
  const View in = ins.of_frame(blockIdx.z);
  const View out = outs.of_frame(blockIdx.z);
  const Plane region = fill.region.at(blockIdx.z, 0);
  const unsigned runs_per_row = divide_up(in.width, Run::kPixels);
  const unsigned index = blockIdx.x * kRegionThreads + threadIdx.x;
  const int x = static_cast<int>(index % runs_per_row) * Run::kPixels;
  const int y = static_cast<int>(index / runs_per_row);
  if (y >= in.height) {
    return;
  }
  with_access(Run::fits(in, x) && Run::fits(out, x) && Levels::fits(region, x), [&](auto access) {
    const Levels levels = Levels::load(region, x, y, access);
    Run run = Run::load(in, x, y, access);
#pragma unroll
    for (int i = 0; i < Run::kPixels; ++i) {
      int component = 0;
      run.change(i, [&](int level) { return fill.filled(level, component++, levels.as_float(i)); });
    }
    run.store(out, x, y, access);
  });
}

}  // namespace

void paint_mask(const MaskPlan& plan, std::span<const Patch> patches, CudaStream stream) {
  if (patches.empty() && plan.fills) {
    fill_planes(plan, stream);
    return;
  }
  with_flat_layout(plan.planes[0].in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    using Sample = typename PlaneLayout::Sample;
    std::ssize(patches) <= kFewPatches ? launch_mask<Sample, kFewPatches>(plan, patches, stream)
                                       : launch_mask<Sample, kMaxPatches>(plan, patches, stream);
  });
}

void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    if constexpr (sizeof(typename View::Sample) == 1) {
      const int runs = divide_up(source.width, LumaRun<View>::kPixels) * source.height;
      const dim3 grid(divide_up(runs, kRegionThreads), 1, source.frames());
      Launch{"fill the mask", grid, kRegionThreads, {stream}}(region_kernel<View>, source,
                                                              View(out), fill);
    }
  });
}

}  // namespace cudavision::cuda
